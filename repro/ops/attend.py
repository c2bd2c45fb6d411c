"""Causal attention within each message."""

from typing import Any

import torch
from torch import Tensor

from repro.ops.native import Backend, extension


def attend(projections: Tensor, heads: int, queries: int, backend: Backend) -> Tensor:
    """[R, B, queries, H] for the last positions of [R, B, T, 3 H]: queries, keys and values."""
    if backend == "native":
        result: Tensor = _Native.apply(projections, heads, queries)
        return result
    query, key, value = projections.unflatten(3, (3, heads, -1)).movedim(2, 4).unbind(2)
    places = torch.arange(projections.shape[2], device=projections.device)
    scores = query[..., -queries:, :] @ key.mT * key.shape[-1] ** -0.5
    shares = scores.masked_fill(places > places[-queries:, None], -torch.inf).softmax(-1)
    return torch.matmul(shares, value).movedim(2, 3).flatten(3)


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projections: Tensor, heads: int, queries: int) -> Tensor:
        result = projections.new_empty((*projections.shape[:2], queries, projections.shape[3] // 3))
        ctx.fixed = {"heads": heads, "queries": queries}
        extension().attend(projections=projections, result=result, **ctx.fixed)
        ctx.save_for_backward(projections)
        return result

    @staticmethod
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor, None, None]:
        (projections,) = ctx.saved_tensors
        d = projections.new_empty(projections.shape)
        extension().attend(projections=projections, d_result=d_result, d_projections=d, **ctx.fixed)
        return d, None, None
