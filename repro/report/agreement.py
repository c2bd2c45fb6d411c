"""How far each of our values lies from a paper's, in units of its tolerance."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from repro.report.findings import Chart
from repro.report.panels import BLUE, GREY, ORANGE, RED, add_legend
from repro.report.verdicts import Comparison

_STYLES = {"match": (BLUE, "o"), "inconclusive": (ORANGE, "s"), "differs": (RED, "X")}
_REACH, _MOST_ROWS = 4, 64
_CAPTION = (
    "Our value less the reported one, over its tolerance, with 95% intervals. A value in the grey "
    f"band matches. An arrow lies beyond {_REACH} tolerances."
)


def agreement(comparisons: Sequence[Comparison]) -> Iterator[Chart]:
    shown = [c for c in comparisons if c.ours.value is not None and c.verdict in _STYLES]
    if not shown:
        return
    across = math.ceil(len(shown) / _MOST_ROWS)
    down = math.ceil(len(shown) / across)
    figure = Figure(figsize=(2 + 4.4 * across, 1 + 0.15 * down), layout="constrained")
    grid = [*figure.subplots(1, across, squeeze=False)[0]]
    for number, panel in enumerate(grid):
        _draw(panel, shown[number * down : (number + 1) * down])
        panel.set(xlim=(-_REACH - 0.3, _REACH + 0.3), ylim=(down - 0.3, -0.7), xlabel="tolerances")
    add_legend(grid, "outside upper center")
    yield Chart("ours-against-paper", _CAPTION, figure)


def _draw(panel: Axes, comparisons: Sequence[Comparison]) -> None:
    ours = np.array([c.ours[1:4] for c in comparisons], dtype=float).T
    value, low, high = (ours - [c.reported for c in comparisons]) / [
        c.tolerance for c in comparisons
    ]
    rows, verdicts = np.arange(len(value)), np.array([c.verdict for c in comparisons])
    panel.axvspan(-1, 1, color=GREY, alpha=0.15, linewidth=0)
    for verdict, (colour, marker) in _STYLES.items():
        own = verdicts == verdict
        panel.hlines(rows[own], low[own], high[own], colour, linewidth=0.8)
        sides = abs(value) <= _REACH, value < -_REACH, value > _REACH
        for side, shape, label in zip(sides, marker + "<>", [verdict, None, None], strict=True):
            if (kept := own & side).any():
                at = value[kept].clip(-_REACH, _REACH)
                panel.plot(at, rows[kept], shape, color=colour, markersize=4, label=label)
    names = [f"{c.place}: {c.metric}, {c.notation or c.setup}" for c in comparisons]
    panel.set_yticks(rows, names, fontsize=6.5)
    panel.tick_params("y", length=0)
