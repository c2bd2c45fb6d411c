"""A layer's weights as one row for each run, with named views."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from repro.ops.native import Backend
from repro.settings import Precision

Cell = Literal["lstm", "gru", "rnn"]


class Weight(NamedTuple):
    shape: tuple[int, ...]
    start: int | Literal["normal", "ones", "zeros"]  # a fan-in n means uniform in +-1/sqrt(n)


def affine_weights(name: str, inputs: int, outputs: int, fan_in: int = 0) -> dict[str, Weight]:
    return {
        f"{name}.weight": Weight((inputs, outputs), fan_in or inputs),
        f"{name}.bias": Weight((outputs,), fan_in or inputs),
    }


def norm_weights(name: str, channels: int) -> dict[str, Weight]:
    return {
        f"{name}.scale": Weight((channels,), "ones"),
        f"{name}.shift": Weight((channels,), "zeros"),
    }


class Layout:
    def __init__(self, weights: Mapping[str, Weight]) -> None:
        self.weights = weights
        self.places: dict[str, tuple[int, int, int]] = {}  # offset, rows and columns, for kernels
        self.size = 0
        for name, (shape, _) in weights.items():
            self.places[name] = self.size, math.prod(shape[:-1]), shape[-1]
            self.size += math.prod(shape)

    def unpack(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of [R, size]."""
        pieces = flat.split([rows * columns for _, rows, columns in self.places.values()], dim=1)
        named = zip(self.weights.items(), pieces, strict=True)
        return {name: piece.unflatten(1, weight.shape) for (name, weight), piece in named}

    def initial(self, uniforms: Tensor) -> Tensor:
        """[R, size], distributed as PyTorch starts its layers."""
        flat = uniforms.clone(memory_format=torch.contiguous_format)
        for (_, start), u in zip(self.weights.values(), self.unpack(flat).values(), strict=True):
            if isinstance(start, int):
                u.mul_(2).sub_(1).mul_(start**-0.5)
            elif start == "normal":
                u.copy_(torch.special.ndtri(u.double() + 2.0**-25))
            else:
                u.fill_(start == "ones")
        return flat


class Spec(NamedTuple):
    """What an op must know of a layer, besides its weights' values."""

    layout: Layout
    backend: Backend
    precision: Precision = "float32"
    cell: Cell = "lstm"
    sharers: int = 0  # threads to cut a batch for; by default the cut, and so every bit, is fixed

    def for_kernel(self) -> dict[str, object]:
        rounded, cell = self.precision == "bfloat16", _CELL_NUMBERS[self.cell]
        return {
            "places": self.layout.places,
            "rounded": rounded,
            "cell": cell,
            "sharers": self.sharers,
        }


_CELL_NUMBERS = {"lstm": 0, "gru": 1, "rnn": 2}
