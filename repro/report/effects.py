"""What changing one setting of a study does."""

from collections.abc import Iterator, Sequence

import pandas as pd

from repro.report import statistics
from repro.report.findings import Item, Note
from repro.report.results import Results
from repro.report.runs import converged_values, convergence, mean_over
from repro.report.tables import Table

_NOTE = (
    "An effect pairs the n runs that differ from another only in that setting. It is the mean "
    "difference where {}, with its 95% interval over seeds{}."
)


def effects(results: Results) -> Iterator[Item]:
    has_rule, rows = results.paper.success is not None, []
    for axis in results.axes:
        for usual, other, before, after in _pairs(results.runs, axis, results.axes):
            ratios = statistics.difference(convergence(after), convergence(before))
            found = {"cvg": ratios._replace(n=len(after))} if has_rule else {}
            for metric in results.main.metric, *results.metrics(results.paper.effects):
                change = converged_values(after, metric) - converged_values(before, metric)
                found[metric] = mean_over(after, change)
            change_of = f"{axis}: {usual} to {other}"
            rows += [(change_of, name, *e[1:4], e.n) for name, e in found.items() if e.n]
    if not rows:
        return
    columns = ["change", "metric", "effect", "low", "high", "n"]
    yield Table("effects", "The effect of each setting", pd.DataFrame(rows, columns=columns))
    rule = (
        ("both converged", "; cvg is a difference of ratios")
        if has_rule
        else ("neither failed", "")
    )
    yield Note(_NOTE.format(*rule))


def _pairs(
    runs: pd.DataFrame, axis: str, axes: Sequence[str]
) -> Iterator[tuple[object, object, pd.DataFrame, pd.DataFrame]]:
    """Each value against the commonest, which under `in_turn` is the unchanged one."""
    keyed = runs.set_index(["seed", *(other for other in axes if other != axis)], drop=False)
    (usual, before), *others = sorted(keyed.groupby(axis), key=lambda group: -len(group[1]))
    for other, after in others:
        shared = before.index.intersection(after.index)
        yield usual, other, before.loc[shared], after.loc[shared]
