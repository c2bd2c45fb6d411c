"""A figure as a grid of panels."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_ACROSS = 3


def panels(count: int, across: int = _ACROSS, height: float = 0) -> tuple[Figure, list[Axes]]:
    """`height` is a row's, in inches."""
    across = min(count, across)
    down = math.ceil(count / across)
    height = 3.6 if count == 1 and not height else 0.6 + (height or 2.6) * down
    figure = Figure(figsize=(max(6.4, 1.5 + 2.8 * across), height), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def add_legend(grid: Sequence[Axes]) -> None:
    entries = {n: h for p in grid for h, n in zip(*p.get_legend_handles_labels(), strict=True)}
    if entries:
        grid[0].figure.legend(
            entries.values(), entries, loc="outside right center", frameon=False, fontsize="small"
        )
