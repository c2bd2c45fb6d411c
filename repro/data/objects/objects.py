"""Objects, however they were given."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from repro.errors import InputError
from repro.language.corpus import Floats, Integers

MAX_OBJECTS = 2_000_000


class Schema(BaseModel):
    """All that agents must know of their objects."""

    categories: dict[str, list[str]] = {}  # each attribute's values
    quantities: list[str] = []  # the numeric columns' names, if they have any
    means: list[float] = []
    spreads: list[float] = []
    classes: list[str] = []

    @property
    def values(self) -> list[int]:
        return [*map(len, self.categories.values())]

    @property
    def width(self) -> int:
        """Of `standardised` numbers."""
        return len(self.means) + bool(self.means)

    def standardised(self, numbers: NDArray[Any]) -> NDArray[np.float32]:
        """With their mean square in a last column, so that a dot product can be a distance."""
        scaled = (numbers - np.array(self.means)) / np.array(self.spreads)
        extra = [np.square(scaled).mean(-1, keepdims=True) - 1] if self.means else []
        return np.concatenate([scaled, *extra], axis=-1, dtype=np.float32)


class Objects(NamedTuple):
    """Each array has a row for each object."""

    schema: Schema
    codes: Integers  # [N, categories]
    numbers: NDArray[Any]  # [N, quantities], as they were read; once prepared, standardised
    classes: Integers | None = None
    frequencies: Floats | None = None
    is_held_out: NDArray[np.bool_] | None = None  # by the file's own split
    names: NDArray[Any] | None = None
    looks: Integers | None = None  # numbers equal inputs alike, if any differ only in class


def generated(attributes: int, values: int, kept: int = 0) -> Objects:
    """If only some are `kept`, they include each one whose values are all equal."""
    require_count(values**attributes)
    labels = {f"attribute{n + 1}": [*map(str, range(values))] for n in range(attributes)}
    codes = np.indices([values] * attributes).reshape(attributes, -1).T.copy()
    if kept:
        if not values <= kept <= len(codes):
            raise InputError(f"kept_objects must be from {values} to {len(codes)}, not {kept}")
        order = np.random.default_rng(0).random(len(codes)) * (np.ptp(codes, axis=1) > 0)
        codes = codes[np.sort(order.argsort()[:kept])]
    return Objects(Schema(categories=labels), codes, np.empty((len(codes), 0), np.float32))


def require_count(count: int) -> None:
    if not 2 <= count <= MAX_OBJECTS:
        raise InputError(f"there must be 2 to {MAX_OBJECTS:,} distinct objects, not {count:,}")


def numbered(labels: list[str]) -> tuple[list[str], Integers]:
    """The distinct labels, with shorter numbers first, and each one's place among them."""
    distinct = sorted(set(labels), key=lambda x: (len(x) * x.isdecimal(), x))
    places = {label: place for place, label in enumerate(distinct)}
    return distinct, np.array([places[label] for label in labels], dtype=np.int64)
