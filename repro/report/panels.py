"""A figure as a grid of panels, and the look that all figures share."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from repro.report.statistics import curve_band

# Okabe and Ito's, which the colour-blind can tell apart; without their yellow, which is faint.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"
BLUE, ORANGE, _, RED = COLOURS[:4]
GREY = "#566070"

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a label is only that
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "repro",
}
BANDS = "Bands are 95% intervals over seeds."

_ACROSS = 3


def panels(count: int, across: int = _ACROSS, height: float = 0) -> tuple[Figure, list[Axes]]:
    """`height` is a row's, in inches."""
    across = min(count, across)
    down = math.ceil(count / across)
    height = 3.6 if count == 1 and not height else 0.6 + (height or 2.6) * down
    figure = Figure(figsize=(max(6.4, 1.5 + 2.8 * across), height), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def add_legend(grid: Sequence[Axes], place: Any = "outside right center") -> None:
    entries = {n: h for p in grid for h, n in zip(*p.get_legend_handles_labels(), strict=True)}
    if entries:
        across = 1 if "right" in place else len(entries)
        grid[0].figure.legend(
            entries.values(), entries, loc=place, ncols=across, frameon=False, fontsize="small"
        )


def plot_mean(panel: Axes, curves: pd.DataFrame, seeds: Sequence[int], **style: Any) -> None:
    """`curves` has a column for each run."""
    (line,) = panel.plot(curves.index, curves.mean(axis=1), **style)
    low, high = curve_band(curves, seeds)
    steps = curves.index.astype(float)  # an empty index has no numeric type
    panel.fill_between(steps, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
