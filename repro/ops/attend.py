"""Attention within each message, or over another."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from repro.ops.native import Backend, extension


def attend(pieces: Sequence[Tensor], heads: int, backend: Backend) -> Tensor:
    """[R, B, Q, H] for the last piece's Q positions.

    Each piece is [R, B, positions, 3 H]: queries, keys and values. They are kept apart for the
    backward pass, or a sender would keep its whole past again at every step.
    """
    if backend == "native":
        result: Tensor = _Native.apply(heads, *pieces)
        return result
    projections, queries = _joined(pieces), pieces[-1].shape[2]
    query, key, value = projections.unflatten(3, (3, heads, -1)).movedim(2, 4).unbind(2)
    places = torch.arange(projections.shape[2], device=projections.device)
    scores = query[..., -queries:, :] @ key.mT * key.shape[-1] ** -0.5
    shares = scores.masked_fill(places > places[-queries:, None], -torch.inf).softmax(-1)
    return torch.matmul(shares, value).movedim(2, 3).flatten(3)


def consult(queries: Tensor, memory: Tensor, lengths: Tensor, backend: Backend) -> Tensor:
    """[R, B, Q, H] the first `lengths` rows of `memory` [R, B, T, H], blended by dot products."""
    if backend == "native":
        result: Tensor = _Consult.apply(queries, memory, lengths)
        return result
    is_past = torch.arange(memory.shape[2], device=memory.device) >= lengths[..., None, None]
    return torch.matmul((queries @ memory.mT).masked_fill(is_past, -torch.inf).softmax(-1), memory)


def _joined(pieces: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(pieces), dim=2) if len(pieces) > 1 else pieces[0]


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, heads: int, *pieces: Tensor) -> Tensor:
        last = pieces[-1]
        result = last.new_empty((*last.shape[:3], last.shape[3] // 3))
        ctx.fixed = {"heads": heads, "queries": last.shape[2]}
        extension().attend(projections=_joined(pieces), result=result, **ctx.fixed)
        ctx.save_for_backward(*pieces)
        return result

    @staticmethod
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor | None, ...]:
        pieces = ctx.saved_tensors
        projections = _joined(pieces)
        d = projections.new_zeros(projections.shape)
        extension().attend(projections=projections, d_result=d_result, d_projections=d, **ctx.fixed)
        return None, *d.split([piece.shape[2] for piece in pieces], dim=2)


class _Consult(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, memory: Tensor, lengths: Tensor) -> Tensor:
        result = queries.new_empty(queries.shape)
        extension().consult(queries=queries, memory=memory, lengths=lengths, result=result)
        ctx.save_for_backward(queries, memory, lengths)
        return result

    @staticmethod
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor | None, ...]:
        queries, memory, lengths = ctx.saved_tensors
        d = {
            "d_queries": queries.new_empty(queries.shape),
            "d_memory": memory.new_zeros(memory.shape),
        }
        extension().consult(queries=queries, memory=memory, lengths=lengths, d_result=d_result, **d)
        return *d.values(), None
