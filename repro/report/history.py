"""A row for each epoch of each run."""

from collections.abc import Sequence

import pandas as pd

from repro.records.record import BY_EPOCH, Record
from repro.report.runs import axes_of


def history_of(records: Sequence[Record]) -> pd.DataFrame:
    axes, frames = axes_of(records), []
    for record in sorted(records, key=lambda record: record.seed):
        columns = record.outcome.epochs | scores_by_epoch(record)
        values = pd.DataFrame({name: pd.Series(x, dtype=float) for name, x in columns.items()})
        design = {"seed": record.seed, **{axis: record.settings[axis] for axis in axes}}
        front = pd.DataFrame({"id": record.id, **design, "epoch": values.index + 1})
        frames.append(front.join(values))
    return pd.concat(frames, ignore_index=True)


def scores_by_epoch(record: Record) -> dict[str, list[float | None]]:
    series = record.outcome.series
    return {
        name.removeprefix(BY_EPOCH): series[name] for name in series if name.startswith(BY_EPOCH)
    }
