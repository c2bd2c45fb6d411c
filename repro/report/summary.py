"""A row for each combination of a study's axes."""

from collections.abc import Iterator

import pandas as pd

from repro.report.findings import Item, Note
from repro.report.results import Results
from repro.report.tables import Table

_METHOD = "Means are over the runs that did not fail; low and high bound a 95% interval over seeds."


def summary(results: Results) -> Iterator[Item]:
    runs, axes, main = results.runs, results.axes, results.main.metric
    has_rule, rows = results.paper.success is not None, []
    for values, cell in runs.groupby(axes) if axes else [((), runs)]:
        # As text, or a small learning rate would be rounded to 0.000.
        row: dict[str, object] = {
            **dict(zip(axes, map(str, values), strict=True)),
            "runs": len(cell),
        }
        if has_rule:
            row["cvg"] = results.estimate(cell, "cvg").value
            row[f"{main}, all runs"] = cell.reindex(columns=[main])[main].mean()
        found = results.estimate(cell, main)
        row |= {main: found.value, f"{main} low": found.low, f"{main} high": found.high}
        others = results.metrics(results.paper.summary)
        rows.append(row | {metric: results.estimate(cell, metric).value for metric in others})
    title = "Results by setting" + ": means of converged runs" * has_rule
    yield Table("summary", title, pd.DataFrame(rows))
    if not has_rule:
        yield Note(_METHOD)
