"""A game's choice of optimiser, and its state."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn

from repro.agents import Population
from repro.agents.shapes import require_shape
from repro.errors import InputError
from repro.ops.update import Descent

Value = float | Tensor  # a tensor is a PerRun setting


def column(value: Value, like: Tensor) -> Tensor:
    """[runs, 1]"""
    if not isinstance(value, Tensor):
        return like.new_full((len(like), 1), value)
    require_shape("an optimiser's value", value, len(like), 1)
    return value.to(like.device, torch.float32)


@dataclass(frozen=True)
class Optimiser:
    """PyTorch's defaults, at the `learning_rate` setting."""

    clip: Value = 0.0  # on each element of the gradient; 0 is none
    factors: Mapping[nn.Module, Value] = field(default_factory=dict)  # on some parts' rate
    norm: float = 0.0  # the most for a run's whole gradient; 0 is none
    schedule: Callable[[int], Value] | None = None  # from the epoch, a factor on every rate

    has_mean: ClassVar[bool]

    def limited(self, gradients: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        if not self.norm:
            return gradients
        whole = torch.cat([own.reshape(len(own), -1) for own in gradients if own is not None], 1)
        share = (self.norm / ((whole * whole).sum(1, keepdim=True).sqrt() + 1e-6)).clamp(max=1)
        return [None if own is None else own.reshape(len(own), -1) * share for own in gradients]

    def start(
        self, name: str, weights: Tensor, rate: Value, population: Population | None = None
    ) -> Descent:
        if weights.dtype != torch.float32:
            raise InputError(f"the parameter {name} must be float32, not {weights.dtype}")

        rates, clip = column(rate, weights), column(self.clip, weights)
        for part, factor in self.factors.items():
            if any(weights is own for own in part.parameters()):
                rates = rates * column(factor, weights)
        flat, optional = weights.detach(), {}
        if population:
            (layer,) = (layer for layer in population.layers if layer.flat is weights)
            flat = population.weights_of(layer)
            optional = {"member": population.seated, "ages": population.ages}
        flat, clip = flat.view(len(weights), -1), clip.where(clip > 0, math.inf)
        mean = torch.zeros_like(flat) if self.has_mean else None
        if getattr(self, "amsgrad", False):
            optional["peak"] = torch.zeros_like(flat)
        return Descent(flat, mean, torch.zeros_like(flat), rates, clip, **optional)


@dataclass(frozen=True)
class Adam(Optimiser):
    amsgrad: bool = False

    has_mean = True


class RMSProp(Optimiser):
    has_mean = False
