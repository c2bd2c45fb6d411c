"""A game's choice of optimiser, and its state."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn

from repro.agents import Population
from repro.agents.shapes import require_shape
from repro.errors import InputError
from repro.ops.update import Descent

Value = float | Tensor  # a tensor is a PerRun setting


@dataclass(frozen=True)
class Optimiser:
    """PyTorch's defaults, at the `learning_rate` setting."""

    clip: Value = 0.0  # on each element of the gradient; 0 is none
    factors: Mapping[nn.Module, Value] = field(default_factory=dict)  # on some parts' rate

    has_mean: ClassVar[bool]

    def start(
        self, name: str, weights: Tensor, rate: Value, population: Population | None = None
    ) -> Descent:
        if weights.dtype != torch.float32:
            raise InputError(f"the parameter {name} must be float32, not {weights.dtype}")

        def column(value: Value) -> Tensor:
            if not isinstance(value, Tensor):
                return weights.new_full((len(weights), 1), value)
            require_shape("an optimiser's value", value, len(weights), 1)
            return value.to(weights.device, torch.float32)

        rates, clip = column(rate), column(self.clip)
        for part, factor in self.factors.items():
            if any(weights is own for own in part.parameters()):
                rates = rates * column(factor)
        flat, turns = weights.detach(), {}
        if population:
            (layer,) = (layer for layer in population.layers if layer.flat is weights)
            flat = population.weights_of(layer)
            turns = {"member": population.seated, "ages": population.ages}
        flat, clip = flat.view(len(weights), -1), clip.where(clip > 0, math.inf)
        mean = torch.zeros_like(flat) if self.has_mean else None
        return Descent(flat, mean, torch.zeros_like(flat), rates, clip, **turns)


class Adam(Optimiser):
    has_mean = True


class RMSProp(Optimiser):
    has_mean = False
