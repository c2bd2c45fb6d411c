"""The figures that any game's study can have."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.ticker import MaxNLocator

from repro.report.findings import Chart
from repro.report.panels import BANDS, panels, plot_mean
from repro.report.results import Results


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
            own = curves[group["id"]].dropna(how="all").ffill().rename(lambda row: row + 1)
            marker = "." if len(own) < 20 else ""
            plot_mean(panel, own, [*group["seed"]], marker=marker, label=f"{value} ({len(group)})")
        panel.set(title=name, xlabel="epoch", ylabel=main.label or main.metric, ylim=main.range)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if panel.lines:
            panel.legend(frameon=False, fontsize="small")
    caption = (
        f"Mean {main.label or main.metric} after each epoch, over all runs, with their number. "
        f"{BANDS} A run that has ended keeps its last value. "
        "A panel leaves out cells that lack a counterpart at its other values."
    )
    yield Chart("learning-curves", caption, figure)


def comparable(runs: pd.DataFrame, axis: str, axes: Sequence[str]) -> pd.DataFrame:
    """Without this, another setting's effect could pass for this one's."""
    others = ["profile", *(other for other in axes if other != axis)]
    values_tried = runs.groupby(others)[axis].transform("nunique")
    return runs.loc[values_tried.eq(values_tried.max())]
