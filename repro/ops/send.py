"""A sender's input layer, and its fused sampling loop."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.ops.cells import Recurrence
from repro.ops.choose import choose_reference
from repro.ops.layout import Spec
from repro.ops.native import extension, needs_gradient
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
        return send_reference(flat, inputs, spec, how, uniforms, given, keep_policy)
    options = spec, how, uniforms, given, keep_policy, needs_gradient(flat, inputs)
    return Message(*_Native.apply(flat, inputs, options))


def send_reference(
    flat: Tensor,
    inputs: Tensor,
    spec: Spec,
    how: Sending,
    uniforms: Tensor | None,
    given: Tensor | None,
    keep_policy: bool,
) -> Message:
    weights = spec.layout.unpack(flat)
    cell = Recurrence(weights, spec, *_first_state(weights, inputs, spec, how.values))
    symbol = torch.full(inputs.shape[:2], weights["out.bias"].shape[1], device=flat.device)
    live, steps = torch.ones_like(symbol, dtype=torch.bool), []
    for t in range(how.max_len):
        logits = affine(weights, "out", cell.feed(symbol), spec.precision)
        drawn, policy, entropy = choose_reference(
            logits, None if uniforms is None else uniforms[..., t, None]
        )
        chooses = live & (not how.force_end or t < how.max_len - 1)
        symbol = (drawn[..., 0] if given is None else given[..., t]).where(chooses, END)
        policy = policy.where(chooses[..., None], 0)
        log_prob = policy.gather(2, symbol[..., None]).squeeze(2)
        steps.append((symbol, live, log_prob, entropy.where(chooses, 0), policy))
        live = symbol != END
    symbols, *summed, policy = (torch.stack(column, dim=2) for column in zip(*steps, strict=True))
    lengths, log_prob, entropy = (column.sum(2) for column in summed)
    return Message(symbols, lengths, log_prob, entropy, policy if keep_policy else None)


def _first_state(
    weights: Mapping[str, Tensor], inputs: Tensor, spec: Spec, values: tuple[int, ...] | None
) -> tuple[Tensor, Tensor]:
    H = weights["w_hh"].shape[1]
    if values:
        tables = weights["to_h.weight"].split(list(values), dim=1)
        rows = (column[..., None].expand(-1, -1, H) for column in inputs.unbind(2))
        terms = map(torch.gather, tables, itertools.repeat(1), rows)
        h = torch.stack(list(terms)).sum(0) + weights["to_h.bias"][:, None]
    elif "to_h.weight" in weights:
        h = affine(weights, "to_h", inputs, spec.precision)
    elif spec.cell == "lstm" and inputs.shape[2] == 2 * H:
        return inputs[..., :H], inputs[..., H:]
    else:
        h = inputs
    if "to_c.weight" in weights:
        return h, affine(weights, "to_c", inputs, spec.precision)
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
            "log_prob": flat.new_empty(rows),
            "entropy": flat.new_empty(rows),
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
        flat, inputs, tape = ctx.saved_tensors
        d_flat = flat.new_empty(flat.shape)
        d_inputs = inputs.new_empty(inputs.shape) if ctx.needs_input_grad[1] else None
        extension().send(
            weights=flat,
            inputs=inputs,
            tape=tape,
            d_log_prob=d[2],
            d_entropy=d[3],
            d_policy=d[4],
            d_weights=d_flat,
            d_inputs=d_inputs,
            **ctx.fixed,
        )
        return d_flat, d_inputs, None
