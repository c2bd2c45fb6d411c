"""Symbols from logits."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.ops.native import Backend, extension

IMPOSSIBLE = -1e30  # for a masked logit: unlike minus infinity, its product with zero is zero
_LEAST_UNIFORM = 2.0**-24  # at 0 the noise would be infinite


class Choice(NamedTuple):
    symbols: Tensor  # [R, B, D]
    policy: Tensor  # [R, B, V] log-probabilities
    entropy: Tensor  # [R, B]


def choose(logits: Tensor, uniforms: Tensor | None, backend: Backend) -> Choice:
    """A symbol by inverse CDF for each of `uniforms` [R, B, D], or without them the argmax."""
    if backend == "reference":
        return choose_reference(logits, uniforms)
    symbols, policy, entropy = _Native.apply(logits, uniforms, (logits.shape[-1],))
    return Choice(symbols, policy, entropy.squeeze(1))


def choose_each(logits: Tensor, values: tuple[int, ...], backend: Backend) -> Choice:
    """The argmax of each attribute, whose `values` lie end to end. Entropies are [R, B, A]."""
    if backend == "native":
        symbols, policy, entropy = _Native.apply(logits, None, values)
        return Choice(symbols, policy, entropy.mT)
    each = (choose_reference(own, None) for own in logits.split(list(values), dim=2))
    symbols, policy, entropy = zip(*each, strict=True)
    return Choice(torch.cat(symbols, 2), torch.cat(policy, 2), torch.stack(entropy, 2))


def gumbel_noise(uniforms: Tensor) -> Tensor:
    return uniforms.clamp(min=_LEAST_UNIFORM).log_().neg_().log_().neg_()


def relax(noisy: Tensor, hard: bool, backend: Backend) -> Tensor:
    """The softmax of [R, B, V]; or if `hard`, the argmax as a one-hot with its gradient."""
    symbols, policy, _ = choose(noisy, None, backend)
    soft = policy.exp()
    return torch.zeros_like(soft).scatter(2, symbols, 1) + (soft - soft.detach()) if hard else soft


def choose_reference(logits: Tensor, uniforms: Tensor | None) -> Choice:
    policy = logits.clamp(min=IMPOSSIBLE).log_softmax(2)
    if uniforms is None:
        symbols = logits.argmax(2, keepdim=True)
    else:
        cumulative = policy.detach().exp().cumsum(2)[:, :, None]
        symbols = (cumulative[..., :-1] <= uniforms[..., None] * cumulative[..., -1:]).sum(3)
    return Choice(symbols, policy, -(policy.exp() * policy).sum(2))


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, uniforms: Tensor | None, values: tuple[int, ...]
    ) -> tuple[Tensor, ...]:
        (R, B), draws = logits.shape[:2], len(values) if uniforms is None else uniforms.shape[-1]
        symbols = logits.new_empty((R, B, draws), dtype=torch.int64)
        policy, entropy = logits.new_empty(logits.shape), logits.new_empty((R, len(values), B))
        out = {"symbols": symbols, "policy": policy, "entropy": entropy}
        extension().choose(logits=logits, uniforms=uniforms, values=values, **out)
        ctx.values = values
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(policy, entropy)
        return symbols, policy, entropy

    @staticmethod
    def backward(
        ctx: Any, _: None, d_policy: Tensor, d_entropy: Tensor
    ) -> tuple[Tensor | None, ...]:
        policy, entropy = ctx.saved_tensors
        d_logits = torch.empty_like(policy)
        extension().choose(
            policy=policy,
            entropy=entropy,
            d_policy=d_policy,
            d_entropy=d_entropy,
            d_logits=d_logits,
            values=ctx.values,
        )
        return d_logits, None, None
