"""Drawing distinct rows of a table, and scoring rows without copying them."""

from typing import Any

import torch
from torch import Tensor

from repro.ops.native import Backend, extension


def distinct(uniforms: Tensor, counts: Tensor, backend: Backend) -> Tensor:
    """[R, B, K] different numbers below each of `counts` [R, B], by Floyd's method.

    Every set is as likely as any other. Their order is not random.
    """
    numbers, K = torch.empty_like(uniforms, dtype=torch.int64), uniforms.shape[2]
    if backend == "native":
        extension().distinct(uniforms=uniforms, counts=counts, numbers=numbers)
        return numbers
    for k, uniform in enumerate(uniforms.double().unbind(2)):
        top = counts - K + k
        drawn = (uniform * (top + 1)).long()
        numbers[..., k] = top.where((numbers[..., :k] == drawn[..., None]).any(2), drawn)
    return numbers


def match(queries: Tensor, table: Tensor, rows: Tensor, backend: Backend) -> Tensor:
    """[R, B, Q, K] dot products of `queries` [R, B, Q, F] with `rows` [R, B, K] of a table."""
    if backend == "reference":
        return queries @ table[rows].mT
    scores: Tensor = _Match.apply(queries, table, rows)
    return scores


class _Match(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        scores = queries.new_empty((*queries.shape[:3], rows.shape[2]))
        ctx.fixed, ctx.shape = {"table": table, "rows": rows}, queries.shape
        extension().match(queries=queries, scores=scores, **ctx.fixed)
        return scores

    @staticmethod
    def backward(ctx: Any, d_scores: Tensor) -> tuple[Tensor, None, None]:
        d_queries = d_scores.new_empty(ctx.shape)
        extension().match(d_scores=d_scores, d_queries=d_queries, **ctx.fixed)
        return d_queries, None, None
