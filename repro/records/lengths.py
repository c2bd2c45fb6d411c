"""Runs that differ only in their epochs, of which the longest stands for all."""

from collections.abc import Hashable, Sequence

from repro.records.record import Design, Record


def but_for_length(run: Design) -> Hashable:
    return run.game, run.seed, *sorted(x for x in run.settings.items() if x[0] != "epochs")


def length_of(run: Design) -> int:
    return int(run.settings.get("epochs", 1))


def current(records: Sequence[Record], is_axis: bool) -> list[Record]:
    """Without those that a longer one supersedes. If lengths still differ, they become an axis."""
    longest = {but_for_length(record): record.id for record in sorted(records, key=length_of)}
    kept = [record for record in records if is_axis or longest[but_for_length(record)] == record.id]
    if len(set(map(length_of, kept))) < 2:
        return kept
    profile = max((record.profile for record in kept), key=len)  # modified, if any is
    return [
        r.model_copy(update={"axes": [*dict.fromkeys([*r.axes, "epochs"])], "profile": profile})
        for r in kept
    ]
