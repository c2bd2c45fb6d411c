"""An affine map alone."""

from typing import Any

import torch
from torch import Tensor

from repro.ops.layout import Spec
from repro.ops.native import extension
from repro.ops.precision import product


def linear(flat: Tensor, x: Tensor, spec: Spec) -> Tensor:
    """[R, B, inputs] to [R, B, outputs], through a `weight` and a `bias`."""
    if spec.backend == "reference":
        weights = spec.layout.unpack(flat)
        return product(x, weights["weight"], spec.precision) + weights["bias"][:, None]
    y: Tensor = _Native.apply(flat, x, spec)
    return y


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: Tensor, x: Tensor, spec: Spec) -> Tensor:
        y, ctx.fixed = (
            flat.new_empty((*x.shape[:2], spec.layout.places["bias"][2])),
            spec.for_kernel(),
        )
        extension().linear(weights=flat, x=x, y=y, **ctx.fixed)
        ctx.save_for_backward(flat, x)
        return y

    @staticmethod
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, ...]:
        flat, x = ctx.saved_tensors
        d_flat = flat.new_empty(flat.shape)
        d_x = x.new_empty(x.shape) if ctx.needs_input_grad[1] else None
        extension().linear(weights=flat, x=x, d_y=d_y, d_weights=d_flat, d_x=d_x, **ctx.fixed)
        return d_flat, d_x, None
