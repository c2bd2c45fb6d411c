"""What changing one setting of a study does."""

import itertools
from collections.abc import Iterator, Sequence

import pandas as pd

from repro.report import statistics
from repro.report.findings import Item, Note
from repro.report.results import Results
from repro.report.runs import converged_values, convergence, mean_over
from repro.report.tables import Table

MOST_LEVELS = 12  # for every pair

_NOTE = (
    "An effect pairs the n runs that differ from another only in that setting. It is the mean "
    "difference where {}, with its 95% interval over seeds{}. p is by the same t test, and is "
    "corrected by Holm's method for all the rows of its metric."
)


def effects(results: Results) -> Iterator[Item]:
    has_rule, rows = results.paper.success is not None, []
    for axis in results.axes:
        for first, second, before, after in _pairs(results.runs, axis, results.axes):
            found = {}
            if has_rule:
                ratios = statistics.difference(convergence(after), convergence(before))
                found["cvg"] = ratios._replace(n=len(after))
            for metric in results.main.metric, *results.metrics(results.paper.effects):
                change = converged_values(after, metric) - converged_values(before, metric)
                found[metric] = mean_over(after, change)
            change_of = f"{axis}: {first} to {second}"
            rows += [(change_of, n, *e[1:4], e.n, e.p_of_zero) for n, e in found.items() if e.n]
    if not rows:
        return
    frame = pd.DataFrame(rows, columns=["change", "metric", "effect", "low", "high", "n", "p"])
    frame["p corrected"] = (
        frame["p"].astype(float).groupby(frame["metric"]).transform(statistics.holm)
    )
    yield Table("effects", "The effect of each setting", frame)
    rule = (
        ("both converged", "; cvg is a difference of ratios")
        if has_rule
        else ("neither failed", "")
    )
    yield Note(_NOTE.format(*rule))
    if long := [axis for axis in results.axes if results.runs[axis].nunique() > MOST_LEVELS]:
        yield Note(f"Past {MOST_LEVELS} values only neighbours are compared: {', '.join(long)}.")


def _pairs(
    runs: pd.DataFrame, axis: str, axes: Sequence[str]
) -> Iterator[tuple[object, object, pd.DataFrame, pd.DataFrame]]:
    """The commonest value goes first: under `in_turn` it is the unchanged one."""
    keyed = runs.set_index(["seed", *(other for other in axes if other != axis)], drop=False)
    levels = sorted(keyed.groupby(axis), key=lambda group: -len(group[1]))
    is_short = len(levels) <= MOST_LEVELS
    for (first, before), (second, after) in (
        itertools.combinations(levels, 2) if is_short else itertools.pairwise(keyed.groupby(axis))
    ):
        if len(shared := before.index.intersection(after.index)):
            yield first, second, before.loc[shared], after.loc[shared]
