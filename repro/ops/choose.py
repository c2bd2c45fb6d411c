"""Symbols from logits."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.ops.native import Backend, extension

_IMPOSSIBLE = -1e30  # for a masked logit: unlike minus infinity, its product with zero is zero


class Choice(NamedTuple):
    symbols: Tensor  # [R, B, D]
    policy: Tensor  # [R, B, V] log-probabilities
    entropy: Tensor  # [R, B]


def choose(logits: Tensor, uniforms: Tensor | None, backend: Backend) -> Choice:
    """A symbol by inverse CDF for each of `uniforms` [R, B, D], or without them the argmax."""
    if backend == "reference":
        return choose_reference(logits, uniforms)
    return Choice(*_Native.apply(logits, uniforms))


def choose_reference(logits: Tensor, uniforms: Tensor | None) -> Choice:
    policy = logits.clamp(min=_IMPOSSIBLE).log_softmax(2)
    if uniforms is None:
        symbols = logits.argmax(2, keepdim=True)
    else:
        cumulative = policy.detach().exp().cumsum(2)[:, :, None]
        symbols = (cumulative[..., :-1] <= uniforms[..., None] * cumulative[..., -1:]).sum(3)
    return Choice(symbols, policy, -(policy.exp() * policy).sum(2))


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, uniforms: Tensor | None) -> tuple[Tensor, ...]:
        rows, draws = logits.shape[:2], 1 if uniforms is None else uniforms.shape[-1]
        symbols = logits.new_empty((*rows, draws), dtype=torch.int64)
        policy, entropy = logits.new_empty(logits.shape), logits.new_empty(rows)
        extension().choose(
            logits=logits, uniforms=uniforms, symbols=symbols, policy=policy, entropy=entropy
        )
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(policy, entropy)
        return symbols, policy, entropy

    @staticmethod
    def backward(ctx: Any, _: None, d_policy: Tensor, d_entropy: Tensor) -> tuple[Tensor, None]:
        policy, entropy = ctx.saved_tensors
        d_logits = torch.empty_like(policy)
        extension().choose(
            policy=policy,
            entropy=entropy,
            d_policy=d_policy,
            d_entropy=d_entropy,
            d_logits=d_logits,
        )
        return d_logits, None
