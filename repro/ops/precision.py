"""The references' one matrix product, in either precision."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from repro.settings import Precision


class _Rounded(torch.autograd.Function):
    """Rounds to bfloat16 a value, its gradient, or both."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, value: bool, gradient: bool) -> Tensor:
        ctx.gradient = gradient
        return x.bfloat16().to(x.dtype) if value else x.clone()

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor, None, None]:
        return d.bfloat16().to(d.dtype) if ctx.gradient else d, None, None


def rounded(x: Tensor, *, value: bool = True, gradient: bool = False) -> Tensor:
    result: Tensor = _Rounded.apply(x, value, gradient)
    return result


def product(x: Tensor, weight: Tensor, precision: Precision) -> Tensor:
    """[R, N, inputs] by [R, inputs, outputs]. bfloat16 rounds operands, going backward too."""
    if precision == "float32":
        return torch.bmm(x, weight)
    return rounded(torch.bmm(rounded(x), rounded(weight)), value=False, gradient=True)


def affine(weights: Mapping[str, Tensor], name: str, x: Tensor, precision: Precision) -> Tensor:
    return product(x, weights[f"{name}.weight"], precision) + weights[f"{name}.bias"][:, None]
