"""Modules that compute for all of a cohort's runs at once."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from repro.agents.shapes import require_shape
from repro.errors import InputError
from repro.ops.backend import Engine
from repro.ops.layout import Cell, Layout, Spec, Weight
from repro.ops.linear import linear
from repro.settings import Precision


def _linear_weights(inputs: int, outputs: int) -> dict[str, Weight]:
    return {"weight": Weight((inputs, outputs), inputs), "bias": Weight((outputs,), inputs)}


class Part(nn.Module):
    """Its parameters and buffers are declared for one run, and the trainer adds the run axis."""

    runs: int
    engine: Engine
    precision: Precision

    def bind(self, runs: int, engine: Engine, precision: Precision) -> None:
        """Called once the part is on its device."""
        self.runs, self.engine, self.precision = runs, engine, precision

    def product(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """[runs, ..., inputs] by [runs, inputs, outputs], with the same bits in any cohort."""
        require_shape("a product's weight", weight, self.runs, x.shape[-1], "outputs")
        bias = weight.new_zeros(self.runs, weight.shape[2]) if bias is None else bias
        spec = Spec(Layout(_linear_weights(*weight.shape[1:])), self.engine.backend, self.precision)
        found = linear(torch.cat([weight.flatten(1), bias], dim=1), x.flatten(1, -2), spec)
        return found.view(*x.shape[:-1], -1)

    def __getattr__(self, name: str) -> Any:
        if name in ("runs", "engine", "precision", "spec"):
            raise InputError(
                f"this {type(self).__name__} is not ready: keep it as an attribute of the game, "
                "or in an nn.ModuleList there, and call it only after __init__"
            )
        return super().__getattr__(name)


class Layer(Part):
    """Its weights are the one parameter `flat` [runs, size], and `weights` names their views."""

    flat: Tensor
    spec: Spec

    def __init__(self, weights: Mapping[str, Weight], cell: Cell = "lstm") -> None:
        super().__init__()
        for name, weight in weights.items():
            if not all(isinstance(size, int) and size > 0 for size in weight.shape):
                raise InputError(
                    f"the sizes of {type(self).__name__}'s {name} must be whole numbers from 1, "
                    "and cannot be PerRun settings"
                )
        self.layout, self.cell = Layout(weights), cell
        self.flat = nn.Parameter(torch.empty(0))

    @property
    def weights(self) -> dict[str, Tensor]:
        return self.layout.unpack(self.flat)

    def initial(self, uniforms: Tensor) -> Tensor:
        return self.layout.initial(uniforms)

    def bind(self, runs: int, engine: Engine, precision: Precision) -> None:
        super().bind(runs, engine, precision)
        self.spec = Spec(self.layout, engine.backend, precision, self.cell)


class Linear(Layer):
    """As `nn.Linear`, for [runs, ..., inputs]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(_linear_weights(inputs, outputs))
        self.inputs = inputs

    def forward(self, x: Tensor) -> Tensor:
        require_shape("a Linear's input", x, self.runs, "batch", *x.shape[2:-1], self.inputs)
        if x.dim() == 3:
            return linear(self.flat, x, self.spec)
        return linear(self.flat, x.flatten(1, -2), self.spec).view(*x.shape[:-1], -1)


class SlowCopy(Part):
    """A copy of a part, whose weights are a moving average of that one's."""

    started: Tensor

    def __init__(self, original: Part, decay: float) -> None:
        super().__init__()
        layers = (part for part in original.modules() if isinstance(part, Layer))
        frozen = {id(layer): layer for layer in layers if not layer.flat.requires_grad}
        self.copy, self._decay = copy.deepcopy(original, frozen), decay  # those are shared
        self._pairs: list[tuple[Layer, Any]] = [
            (own, theirs)
            for own, theirs in zip(self.copy.modules(), original.modules(), strict=True)
            if isinstance(own, Layer) and own.flat.requires_grad
        ]
        for own, _ in self._pairs:
            del own.flat
            own.register_buffer("flat", torch.zeros(own.layout.size))
        if any(parameter.requires_grad for parameter in self.copy.parameters()):
            raise InputError("a SlowCopy is of built-in layers, and cannot hold other modules")
        self.register_buffer("started", torch.zeros(1))

    @torch.no_grad()
    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Moves toward the original, from which it starts, and is then called as that is."""
        share = 1 - self._decay * self.started
        for own, theirs in self._pairs:
            own.flat.add_((theirs.flat - own.flat).mul_(share))
        self.started.fill_(1)
        return self.copy(*inputs, **options)
