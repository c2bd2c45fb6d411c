"""Gives records of format 1 today's measures, from their messages. Their files stay as they are."""

from collections.abc import Sequence

from joblib import Parallel, delayed

from repro.records.record import Lexicon, Record

_WORTH_A_PROCESS = 100  # records


def with_todays_measures(records: Sequence[Record]) -> list[Record]:
    """Those of the signaling game folded their probes by row, and had no chance level."""
    old = {
        record.id: record.outcome.lexicon
        for record in records
        if record.format == 1 and record.game == "signaling" and record.outcome.lexicon
    }
    workers = Parallel(-1 if len(old) > _WORTH_A_PROCESS else 1)
    measures = dict(zip(old, workers(map(delayed(_measures), old.values())), strict=True))

    def updated(record: Record) -> Record:
        metrics = record.outcome.metrics | measures[record.id]
        outcome = record.outcome.model_copy(update={"metrics": metrics})
        return record.model_copy(update={"outcome": outcome})

    return [updated(record) if record.id in old else record for record in records]


def _measures(lexicon: Lexicon) -> dict[str, float | None]:
    from repro.language.held_out import held_out_measures  # slow to import
    from repro.language.items import Items

    return held_out_measures(Items.of_entries(lexicon.entries), lexicon.attributes)
