"""The signaling study's figures."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from repro.records.record import Record
from repro.report.findings import Chart
from repro.report.panels import panels
from repro.report.signaling.runs import estimate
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


def convergence_by_rate(runs: pd.DataFrame, varied: Sequence[str]) -> Chart:
    runs = _comparable(runs, "learning_rate", varied)
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    ratios = {rate: estimate(group, "cvg") for rate, group in runs.groupby("learning_rate")}
    _, value, low, high, _ = np.array(list(ratios.values()), dtype=float).T
    rates = np.array(list(ratios), dtype=float)
    axes.fill_between(rates, low, high, alpha=0.15, linewidth=0)
    axes.plot(rates, value, marker="o")
    axes.set(xscale="log", xlabel="learning rate", ylabel="convergence ratio", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter("{x:.0e}")
    axes.xaxis.set_minor_formatter("")
    return Chart("figure-2", "Figure 2: convergence by learning rate, with 95% intervals.", figure)


def learning_curves(records: Sequence[Record], runs: pd.DataFrame, axes: Sequence[str]) -> Chart:
    curves = pd.DataFrame({r.id: pd.Series(r.outcome.epochs["ce"], dtype=float) for r in records})
    varied = [axis for axis in axes if runs[axis].nunique() > 1] or ["profile"]
    figure, grid = panels(len(varied))
    for name, panel in zip(varied, grid, strict=True):
        for value, group in _comparable(runs, name, varied).groupby(name):
            curve = curves[group["id"]].mean(axis=1)
            marker = "." if len(curve) < 20 else ""
            panel.plot(curve.index + 1, curve, marker=marker, label=f"{value} ({len(group)})")
        panel.set(title=name, xlabel="epoch", ylabel="c.e.", ylim=(0.45, 1))
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if panel.lines:
            panel.legend(frameon=False, fontsize="small")
    caption = (
        "Mean c.e. after each epoch, converged or not, with the number of runs. A panel leaves out "
        "cells that lack a counterpart at its other values."
    )
    return Chart("learning-curves", caption, figure)


def _comparable(runs: pd.DataFrame, axis: str, axes: Sequence[str]) -> pd.DataFrame:
    """Without this, another setting's effect could pass for this one's."""
    others = ["profile", *(other for other in axes if other != axis)]
    values_tried = runs.groupby(others)[axis].transform("nunique")
    return runs.loc[values_tried.eq(values_tried.max())]
