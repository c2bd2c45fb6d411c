"""A run's weights as one flat vector, with named views, PyTorch's initialisation and optimisers."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from repro.ops.native import Backend
from repro.ops.uniform import Purpose, uniform

Weights = Mapping[str, Tensor]  # each [R, ...]


class Weight(NamedTuple):
    shape: tuple[int, ...]
    start: int | Literal["normal", "ones", "zeros"]  # a fan-in n means uniform in +-1/sqrt(n)


def linear_layer(name: str, inputs: int, outputs: int, fan_in: int = 0) -> dict[str, Weight]:
    return {
        f"{name}.weight": Weight((inputs, outputs), fan_in or inputs),
        f"{name}.bias": Weight((outputs,), fan_in or inputs),
    }


def norm_layer(name: str, channels: int) -> dict[str, Weight]:
    return {
        f"{name}.scale": Weight((channels,), "ones"),
        f"{name}.shift": Weight((channels,), "zeros"),
    }


def linear(weights: Weights, name: str, x: Tensor) -> Tensor:
    """[R, N, inputs] to [R, N, outputs]."""
    return torch.baddbmm(weights[f"{name}.bias"][:, None], x, weights[f"{name}.weight"])


def prefixed(prefix: str, parts: Mapping[str, Weight]) -> dict[str, Weight]:
    return {f"{prefix}.{name}": part for name, part in parts.items()}


def under(prefix: str, weights: Weights) -> dict[str, Tensor]:
    start = f"{prefix}."
    return {name.removeprefix(start): w for name, w in weights.items() if name.startswith(start)}


class Layout:
    def __init__(self, parts: Mapping[str, Weight]) -> None:
        self.parts = parts
        self._sizes = [math.prod(part.shape) for part in parts.values()]
        self.size = sum(self._sizes)

    def unpack(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of [R, size]."""
        pieces = zip(self.parts.items(), flat.split(self._sizes, dim=1), strict=True)
        return {name: piece.unflatten(1, part.shape) for (name, part), piece in pieces}

    def span(self, prefix: str) -> slice:
        """Where the parts under a prefix lie. They must be adjacent."""
        inside = [i for i, name in enumerate(self.parts) if name.startswith(f"{prefix}.")]
        return slice(sum(self._sizes[: inside[0]]), sum(self._sizes[: inside[-1] + 1]))

    def initial(self, keys: Tensor, backend: Backend) -> Tensor:
        """[R, size], the same on every device."""
        flat = uniform(keys.cpu(), torch.tensor(0), Purpose.WEIGHTS, self.size, backend)
        for part, u in zip(self.parts.values(), self.unpack(flat).values(), strict=True):
            if isinstance(part.start, int):
                u.mul_(2).sub_(1).mul_(part.start**-0.5)
            elif part.start == "normal":
                u.copy_(torch.special.ndtri(u.double() + 2.0**-25))
            else:
                u.fill_(part.start == "ones")
        return flat.to(keys.device)


@torch.no_grad()
def rmsprop(weights: Tensor, square_avg: Tensor, gradient: Tensor, rate: Tensor | float) -> None:
    """One step with PyTorch's defaults. `rate` may be [R, 1]."""
    square_avg.mul_(0.99).addcmul_(gradient, gradient, value=0.01)
    weights.addcdiv_(gradient * rate, square_avg.sqrt().add_(1e-8), value=-1)


@torch.no_grad()
def adam(
    weights: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, rate: Tensor, step: Tensor
) -> None:
    """One step with PyTorch's defaults. `rate` is [R, 1], and `step` counts from 0."""
    mean.lerp_(gradient, 0.1)
    square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    first, second = ((1 - decay ** (step + 1).double()).float() for decay in (0.9, 0.999))
    weights.addcdiv_(mean * (rate / first), (square / second).sqrt_().add_(1e-8), value=-1)
