"""Gives earlier records today's measures, from their messages. Their files stay as they are."""

from collections.abc import Sequence

from joblib import Parallel, delayed

from repro.records.record import Lexicon, Record

_WORTH_A_PROCESS = 100  # records


def with_todays_measures(records: Sequence[Record]) -> list[Record]:
    """The signaling game's had no topsim. In format 1 they also folded their probes by row."""
    old = {
        r.id: (r.outcome.lexicon, r.format)
        for r in records
        if r.game == "signaling" and r.outcome.lexicon and "topsim" not in r.outcome.metrics
    }
    workers = Parallel(-1 if len(old) > _WORTH_A_PROCESS else 1)
    found = workers(delayed(_measures)(*own) for own in old.values())
    measures = dict(zip(old, found, strict=True))

    def updated(record: Record) -> Record:
        metrics = record.outcome.metrics | measures[record.id]
        outcome = record.outcome.model_copy(update={"metrics": metrics})
        return record.model_copy(update={"outcome": outcome})

    return [updated(record) if record.id in old else record for record in records]


def _measures(lexicon: Lexicon, version: int) -> dict[str, float | None]:
    from repro.language.items import Items  # slow to import
    from repro.language.structure import structure_scores

    items = Items.of_entries(lexicon.entries)
    if version > 1:
        return structure_scores(items)
    from repro.language.held_out import held_out_measures

    return held_out_measures(items, lexicon.attributes) | structure_scores(items)
