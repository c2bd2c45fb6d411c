"""A figure as a grid of panels."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_ACROSS = 3


def panels(count: int) -> tuple[Figure, list[Axes]]:
    across = min(count, _ACROSS)
    down = math.ceil(count / across)
    height = 3.6 if count == 1 else 0.6 + 2.6 * down
    figure = Figure(figsize=(max(6.4, 1.5 + 2.8 * across), height), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]
