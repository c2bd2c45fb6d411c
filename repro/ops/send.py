"""A sender's input layer, and its fused sampling loop."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from repro.ops import wide
from repro.ops.cells import Recurrence
from repro.ops.choose import IMPOSSIBLE, choose, gumbel_noise, relax
from repro.ops.layout import Spec
from repro.ops.native import Backend, extension, needs_gradient
from repro.ops.precision import affine

END = 0


class Message(NamedTuple):
    symbols: Tensor  # [R, B, T] padded with end marks
    lengths: Tensor  # [R, B] steps taken: the end mark counts, if there is one
    log_prob: Tensor  # [R, B] summed over the steps
    entropy: Tensor  # [R, B] summed over the steps
    policy: Tensor | None = None  # [R, B, T, V] log-probabilities; zero where nothing was chosen


class Sending(NamedTuple):
    max_len: int
    force_end: bool = False  # the last step is an end mark, with no log-probability or entropy
    values: tuple[int, ...] | None = None  # each attribute's number, if the inputs are objects
    never_end: bool = False  # the end mark is never chosen
    by_step: bool = False  # log-probabilities and entropies are [R, B, T], and not summed


class Relaxing(NamedTuple):
    uniforms: Tensor  # [R, B, T, V]
    temperature: Tensor  # [R, 1]
    hard: bool  # a sample is one-hot, with the soft one's gradient


# From what was last said, or with None at the start, to the next step's logits [R, B, V].
NextLogits = Callable[[Tensor | None], Tensor]


def lengths_of(symbols: Tensor) -> Tensor:
    """Up to and with the first end mark."""
    return _is_chosen(symbols).sum(-1)


def send(
    flat: Tensor,
    inputs: Tensor,
    spec: Spec,
    how: Sending,
    uniforms: Tensor | None = None,
    given: Tensor | None = None,
    keep_policy: bool = False,
) -> Message:
    """A message for each input [R, B, ...].

    Objects sum their rows of `to_h`. Numbers go through `to_h` and any `to_c`, or without those
    are the first state: h, and then c if they are twice as wide. A symbol is taken from `given`
    [R, B, T], or drawn by inverse CDF from `uniforms` [R, B, T], or else is the argmax.
    """
    if how.max_len < 1:
        raise ValueError(f"max_len must be at least 1, not {how.max_len}")
    if uniforms is not None and given is not None:
        raise ValueError("give either uniforms or symbols, not both")
    if spec.backend == "reference":
        next_logits = _next_logits(flat, inputs, spec, how, mixed=False)
        return step_by_step(next_logits, how, "reference", uniforms, given, keep_policy)
    if wide.suits(flat, spec) and how.max_len > how.force_end:
        return _send_wide(flat, inputs, spec, how, uniforms, given, keep_policy)
    options = spec, how, uniforms, given, keep_policy, needs_gradient(flat, inputs)
    return Message(*_Native.apply(flat, inputs, options))


def send_mixtures(
    flat: Tensor, inputs: Tensor, spec: Spec, how: Sending, relaxing: Relaxing
) -> Tensor:
    """[R, B, T, V] Gumbel-softmax samples. Each is fed to the next step; none ends a message."""
    if spec.backend == "reference":
        next_logits = _next_logits(flat, inputs, spec, how, mixed=True)
        return mix_step_by_step(next_logits, how, "reference", relaxing)
    options = spec, how, relaxing, needs_gradient(flat, inputs)
    mixtures: Tensor = _NativeMixtures.apply(flat, inputs, options)
    return mixtures


def step_by_step(
    next_logits: NextLogits,
    how: Sending,
    backend: Backend,
    uniforms: Tensor | None,
    given: Tensor | None,
    keep_policy: bool,
) -> Message:
    """The sampling loop, for any model."""
    symbol, steps = None, []
    for t in range(how.max_len):
        logits = _allowed(next_logits(symbol), how)
        drawn, policy, entropy = choose(
            logits, None if uniforms is None else uniforms[..., t, None], backend
        )
        live = torch.ones_like(entropy, dtype=torch.bool) if symbol is None else symbol != END
        chooses = live & (not how.force_end or t < how.max_len - 1)
        symbol = (drawn[..., 0] if given is None else given[..., t]).where(chooses, END)
        log_prob = policy.gather(2, symbol[..., None]).squeeze(2).where(chooses, 0)
        kept = [policy.where(chooses[..., None], 0)] if keep_policy else []
        steps.append((symbol, live, log_prob, entropy.where(chooses, 0), *kept))
    symbols, live, *rest = (torch.stack(column, dim=2) for column in zip(*steps, strict=True))
    sums = (column if how.by_step else column.sum(2) for column in rest[:2])
    return Message(symbols, live.sum(2), *sums, *rest[2:])


def mix_step_by_step(
    next_logits: NextLogits, how: Sending, backend: Backend, relaxing: Relaxing
) -> Tensor:
    mixture, steps = None, []
    for noise in gumbel_noise(relaxing.uniforms).unbind(2):
        noisy = (_allowed(next_logits(mixture), how) + noise) / relaxing.temperature[..., None]
        steps.append(mixture := relax(noisy, relaxing.hard, backend))
    return torch.stack(steps, dim=2)


def _allowed(logits: Tensor, how: Sending) -> Tensor:
    return pad(logits[..., 1:], (1, 0), value=IMPOSSIBLE) if how.never_end else logits


def _next_logits(flat: Tensor, inputs: Tensor, spec: Spec, how: Sending, mixed: bool) -> NextLogits:
    weights = spec.layout.unpack(flat)
    cell = Recurrence(weights, spec, *_first_state(weights, inputs, spec, how.values))
    alphabet = weights["out.bias"].shape[1]
    start = torch.full(inputs.shape[:2], alphabet, device=flat.device)

    def next_logits(said: Tensor | None) -> Tensor:
        fed = start if said is None else said
        if mixed:
            fed = one_hot(start, alphabet + 1).to(flat.dtype) if said is None else pad(said, (0, 1))
        return affine(weights, "out", cell.feed(fed), spec.precision)

    return next_logits


def _send_wide(
    flat: Tensor,
    inputs: Tensor,
    spec: Spec,
    how: Sending,
    uniforms: Tensor | None,
    given: Tensor | None,
    keep_policy: bool,
) -> Message:
    """Every message takes every step. All are then scored at once, and cut at their ends."""
    weights, (R, B), T = spec.layout.unpack(flat), inputs.shape[:2], how.max_len - how.force_end
    fed = torch.full((R, T + 1, B), weights["out.bias"].shape[1], device=flat.device)
    sampling = None
    if given is None:
        sampling = wide.Sampling(None if uniforms is None else uniforms[..., :T], how.never_end)
    else:
        fed[:, 1:] = given[..., :T].where(_is_chosen(given[..., :T]), END).mT
    states = wide.unroll(
        weights, spec, _first_state(weights, inputs, spec, how.values), fed, sampling
    )
    logits = wide.affine(weights, "out", states.flatten(1, 2), spec.precision)
    _, policy, entropy = choose(_allowed(logits, how), None, "native")
    said, policy = fed[:, 1:].mT, policy.unflatten(1, (T, B)).transpose(1, 2)
    is_chosen = _is_chosen(said)

    def whole(steps: Tensor) -> Tensor:
        """With zeros where nothing was chosen."""
        kept = steps.where(is_chosen.view(R, B, T, *[1] * (steps.dim() - 3)), 0)
        return (
            pad(kept, (0, 0) * (steps.dim() - 3) + (0, 1)) if how.force_end else kept.contiguous()
        )

    symbols, each = (
        whole(said),
        (policy.gather(3, said[..., None])[..., 0], entropy.view(R, T, B).mT),
    )
    sums = (whole(x) if how.by_step else x.where(is_chosen, 0).sum(2) for x in each)
    return Message(symbols, lengths_of(symbols), *sums, *([whole(policy)] if keep_policy else []))


def _is_chosen(symbols: Tensor) -> Tensor:
    """Up to and with the first end mark."""
    is_end = symbols == END
    return is_end.cumsum(-1) == is_end


def _first_state(
    weights: Mapping[str, Tensor], inputs: Tensor, spec: Spec, values: tuple[int, ...] | None
) -> tuple[Tensor, Tensor]:
    H = weights["w_hh"].shape[1]
    mapped, gather = (
        (wide.affine, wide.rows) if spec.backend == "native" else (affine, torch.gather)
    )
    if values:
        tables = weights["to_h.weight"].split(list(values), dim=1)
        rows = (column[..., None].expand(-1, -1, H) for column in inputs.unbind(2))
        terms = map(gather, tables, itertools.repeat(1), rows)
        h = torch.stack(list(terms)).sum(0) + weights["to_h.bias"][:, None]
    elif "to_h.weight" in weights:
        h = mapped(weights, "to_h", inputs, spec.precision)
    elif spec.cell == "lstm" and inputs.shape[2] == 2 * H:
        return inputs[..., :H], inputs[..., H:]
    else:
        h = inputs
    if "to_c.weight" in weights:
        return h, mapped(weights, "to_c", inputs, spec.precision)
    return h, torch.zeros_like(h)


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: Tensor, inputs: Tensor, options: Any) -> tuple[Tensor | None, ...]:
        spec, how, uniforms, given, keep_policy, taped = options
        rows = inputs.shape[:2]
        steps, alphabet = (*rows, how.max_len), spec.layout.places["out.bias"][2]
        out = {
            "symbols": flat.new_empty(steps, dtype=torch.int64),
            "lengths": flat.new_empty(rows, dtype=torch.int64),
            "log_prob": flat.new_zeros(steps) if how.by_step else flat.new_empty(rows),
            "entropy": flat.new_zeros(steps) if how.by_step else flat.new_empty(rows),
            "policy": flat.new_zeros((*steps, alphabet)) if keep_policy else None,
        }
        ctx.fixed = spec.for_kernel() | how._asdict()
        tape = extension().send(
            weights=flat,
            inputs=inputs,
            uniforms=uniforms,
            given=given,
            taped=taped,
            **out,
            **ctx.fixed,
        )
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(flat, inputs, tape)
        return tuple(out.values())

    @staticmethod
    def backward(ctx: Any, *d: Tensor | None) -> tuple[Tensor | None, ...]:
        return _backward(ctx, d_log_prob=d[2], d_entropy=d[3], d_policy=d[4])


class _NativeMixtures(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: Tensor, inputs: Tensor, options: Any) -> Tensor:
        spec, how, relaxing, taped = options
        mixtures = flat.new_empty(relaxing.uniforms.shape)
        ctx.fixed = spec.for_kernel() | how._asdict() | relaxing._asdict()
        tape = extension().send(
            weights=flat, inputs=inputs, taped=taped, mixtures=mixtures, **ctx.fixed
        )
        ctx.save_for_backward(flat, inputs, tape)
        return mixtures

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        return _backward(ctx, d_mixtures=d)


def _backward(ctx: Any, **given: Tensor | None) -> tuple[Tensor | None, ...]:
    flat, inputs, tape = ctx.saved_tensors
    found = {"d_weights": flat.new_empty(flat.shape), "d_inputs": None}
    if ctx.needs_input_grad[1]:
        found["d_inputs"] = inputs.new_empty(inputs.shape)
    extension().send(weights=flat, inputs=inputs, tape=tape, **given, **found, **ctx.fixed)
    return *found.values(), None
