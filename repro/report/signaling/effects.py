"""What changing one setting of a study does."""

from collections.abc import Iterator, Sequence

import pandas as pd

from repro.report import statistics
from repro.report.runs import converged_values, convergence
from repro.report.signaling.runs import shown_probes
from repro.report.tables import Table

NOTE = (
    "An effect pairs the n runs that differ from another only in that setting. It is the mean "
    "difference where both converged, with its 95% interval; cvg is a difference of ratios."
)


def effects_table(runs: pd.DataFrame, axes: Sequence[str]) -> Table:
    rows = []
    for axis in axes:
        for usual, other, before, after in _pairs(runs, axis, axes):
            ratios = statistics.difference(convergence(after), convergence(before))
            effects = {"cvg": ratios._replace(n=len(after))}
            for metric in "ce", *shown_probes(runs), "mfc", "length":
                change = converged_values(after, metric) - converged_values(before, metric)
                effects[metric] = statistics.mean(change)
            change_of = f"{axis}: {usual} to {other}"
            rows += [(change_of, name, *e[1:4], e.n) for name, e in effects.items() if e.n]
    columns = ["change", "metric", "effect", "low", "high", "n"]
    return Table("effects", "The effect of each setting", pd.DataFrame(rows, columns=columns))


def _pairs(
    runs: pd.DataFrame, axis: str, axes: Sequence[str]
) -> Iterator[tuple[object, object, pd.DataFrame, pd.DataFrame]]:
    """Each value against the commonest, which under `in_turn` is the unchanged one."""
    keyed = runs.set_index(["seed", *(other for other in axes if other != axis)])
    (usual, before), *others = sorted(keyed.groupby(axis), key=lambda group: -len(group[1]))
    for other, after in others:
        shared = before.index.intersection(after.index)
        yield usual, other, before.loc[shared], after.loc[shared]
