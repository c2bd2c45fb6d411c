"""The 330 Munsell chips of the World Color Survey's grid.

chips.csv has their CIELAB points, which tests/language/test_colour.py computes again.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from repro.language.corpus import Floats, Integers

ROWS, HUES = "ABCDEFGHIJ", 40
# Column 0 is grey, and the lightest and darkest rows have no other.
PLACES = [(r, c) for r in range(len(ROWS)) for c in range(1 + HUES * (0 < r < len(ROWS) - 1))]
NAMES = [f"{ROWS[row]}{column}" for row, column in PLACES]
COUNT = len(PLACES)


@cache
def _table() -> Floats:
    lines = (files(__package__) / "chips.csv").read_text().splitlines()
    return np.loadtxt(lines, delimiter=",", skiprows=1, usecols=range(1, 7))


@cache
def points() -> Floats:
    return _table()[:, :3].copy()


def screen_colours() -> Floats:
    """sRGB, from 0 to 1."""
    return _table()[:, 3:]


@cache
def distances() -> Floats:
    return np.asarray(cdist(points(), points()))


def least_distance(percentile: float) -> float:
    return float(np.percentile(distances(), percentile))


def far_enough(percentile: float) -> NDArray[np.bool_]:
    """[targets, distractors]"""
    return np.asarray((distances() >= least_distance(percentile)) & (distances() > 0))


@cache
def rotations() -> Integers:
    """[39, chips] whose names each chip takes, when the hues shift and the greys stay."""
    number = {place: chip for chip, place in enumerate(PLACES)}
    return np.array(
        [
            [number[row, column and 1 + (column - 1 + shift) % HUES] for row, column in PLACES]
            for shift in range(1, HUES)
        ]
    )
