"""How well each sender and each receiver of a population get on."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from repro.report.findings import Chart
from repro.report.results import Results

_LABELLED_CELLS = 64


def cross_play(results: Results) -> Iterator[Chart]:
    """Of the first of the largest populations."""
    tables = {
        record.label: np.array(rows, dtype=float)
        for record in sorted(results.records, key=lambda record: record.label)
        if (rows := [x for n, x in record.outcome.series.items() if n.startswith("cross_play/")])
    }
    if not tables:
        return
    run, table = max(tables.items(), key=lambda item: item[1].size)
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(table, cmap="Blues", vmin=0, vmax=1), label="accuracy")
    axes.set(
        xlabel="receiver", xticks=range(table.shape[1]), ylabel="sender", yticks=range(len(table))
    )
    for (row, column), value in np.ndenumerate(table) if table.size <= _LABELLED_CELLS else ():
        colour = "white" if value > 0.6 else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, size="small")
    yield Chart("cross-play", f"Each pair's accuracy on the objects that train ({run}).", figure)
