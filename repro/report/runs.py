"""One row a run, for any game."""

from collections.abc import Sequence

import pandas as pd

from repro.records.record import Record, Value
from repro.report.findings import counted
from repro.report.paper import Paper, Success
from repro.report.statistics import Estimate, mean, ratio


def axes_of(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(axis for record in records for axis in record.axes))


def table_of(records: Sequence[Record], paper: Paper) -> pd.DataFrame:
    """With the design's settings, and any other that the study varies."""
    columns = list(dict.fromkeys([*paper.design, *axes_of(records)]))

    def converged(record: Record) -> bool:
        return not paper.success or paper.success.is_met(record.outcome.metrics, record.settings)

    rows = [
        {
            "seed": record.seed,
            **{name: _spell(record.settings.get(name, "default")) for name in columns},
            "converged": _spell(not record.outcome.failed and converged(record)),
            "failed": _spell(record.outcome.failed),
            "epoch": record.outcome.reported_epoch,
            **record.outcome.metrics,
            "profile": record.profile,
            "id": record.id,
        }
        for record in records
    ]
    frame = pd.DataFrame(rows).astype({"epoch": "Int64"})
    frame = frame if paper.trains else frame.drop(columns=["converged", "failed", "epoch"])
    return frame.sort_values(["seed", *columns], ignore_index=True)


def only_converged(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["converged"] == "yes"]


def converged_values(runs: pd.DataFrame, metric: str) -> "pd.Series[float]":
    """NaN where a run leaves the metric undefined."""
    return only_converged(runs).reindex(columns=[metric])[metric].astype(float)


def mean_over(runs: pd.DataFrame, values: "pd.Series[float]") -> Estimate:
    """Of values that are indexed as the runs are."""
    return mean(values, runs["seed"].loc[values.index])


def convergence(runs: pd.DataFrame) -> Estimate:
    return ratio(runs["converged"] == "yes", runs["seed"])


def outcomes_line(runs: pd.DataFrame, success: Success | None) -> str:
    verb = success.verb if success else "finished"
    line = f"{len(only_converged(runs))} of {counted(len(runs), 'run')} {verb}."
    if failed := (runs["failed"] == "yes").sum():
        line += f" {failed} failed, with weights that were no longer finite."
    return line


def _spell(value: Value) -> Value:
    return ("yes" if value else "no") if isinstance(value, bool) else value
