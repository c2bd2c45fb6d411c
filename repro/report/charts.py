"""The figures that any game's study can have."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from repro.report.findings import Chart
from repro.report.panels import panels
from repro.report.results import Results
from repro.report.verdicts import Comparison

_STYLES = {
    "match": ("#0a6b3d", "o"),
    "differs": ("#b3261e", "X"),
    "inconclusive": ("#b58900", "s"),
    "not judged": ("#566070", "o"),
}


def agreement(comparisons: Sequence[Comparison]) -> Chart:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    for axes, floor in zip(figure.subplots(1, 2), (-math.inf, 0.9), strict=True):
        for verdict, (color, marker) in _STYLES.items():
            points = [
                (c.reported, c.ours.value)
                for c in comparisons
                if c.verdict == verdict and c.ours.value is not None and c.reported >= floor
            ]
            if points:
                x, y = zip(*points, strict=True)
                axes.scatter(x, y, s=16, color=color, marker=marker, alpha=0.7, label=verdict)
        axes.axline((1, 1), slope=1, color="#99a0ab", linewidth=1, zorder=0)
        axes.set(xlabel="paper", ylabel="ours", title="all" if floor < 0 else "reported above 0.9")
    if figure.axes[0].collections:
        figure.axes[0].legend(frameon=False)
    return Chart("ours-against-paper", "Each reported value against ours.", figure)


def learning_curves(results: Results) -> Iterator[Chart]:
    runs, axes, main = results.tabulated, results.axes, results.main
    histories = {r.id: r.outcome.epochs.get(main.metric, []) for r in results.records}
    curves = pd.DataFrame(
        {run: pd.Series(history, dtype=float) for run, history in histories.items()}
    )
    varied = [axis for axis in axes if runs[axis].nunique() > 1] or ["profile"]
    figure, grid = panels(len(varied))
    for name, panel in zip(varied, grid, strict=True):
        for value, group in comparable(runs, name, varied).groupby(name):
            curve = curves[group["id"]].dropna(how="all").ffill().mean(axis=1)
            marker = "." if len(curve) < 20 else ""
            panel.plot(curve.index + 1, curve, marker=marker, label=f"{value} ({len(group)})")
        panel.set(title=name, xlabel="epoch", ylabel=main.label or main.metric, ylim=main.range)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if panel.lines:
            panel.legend(frameon=False, fontsize="small")
    caption = (
        f"Mean {main.label or main.metric} after each epoch, over all runs, with their number. "
        "A run that has ended keeps its last value. "
        "A panel leaves out cells that lack a counterpart at its other values."
    )
    yield Chart("learning-curves", caption, figure)


def comparable(runs: pd.DataFrame, axis: str, axes: Sequence[str]) -> pd.DataFrame:
    """Without this, another setting's effect could pass for this one's."""
    others = ["profile", *(other for other in axes if other != axis)]
    values_tried = runs.groupby(others)[axis].transform("nunique")
    return runs.loc[values_tried.eq(values_tried.max())]
