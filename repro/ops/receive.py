"""A receiver's cell over messages of varying length, and its three heads.

Each head reads the first `lengths` [R, B] of `symbols` [R, B, T]. `states` can also read mixtures
[R, B, T, V], with lengths that are all T.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from repro.ops import wide
from repro.ops.cells import Recurrence
from repro.ops.choose import choose_each
from repro.ops.layout import Spec
from repro.ops.native import extension, needs_gradient
from repro.ops.precision import affine


class Classified(NamedTuple):
    """[R, B, attributes] each. The first two are means over the positions that guess."""

    cross_entropy: Tensor
    entropy: Tensor
    choice: Tensor  # at the last position


def states(
    flat: Tensor, symbols: Tensor, lengths: Tensor, spec: Spec, every_position: bool = False
) -> Tensor:
    """The last state [R, B, H], or every state [R, B, T, H] with zeros after the end."""
    if _is_composed(flat, spec, symbols):
        every = _every_state(spec.layout.unpack(flat), symbols, lengths, spec)
        if every_position:
            return every.where(is_live(symbols, lengths)[..., None], 0)
        return last_of(every, lengths)
    head = {"every_position": every_position}
    mixtures = symbols if symbols.dim() == 4 else None
    options = symbols, lengths, spec, head, needs_gradient(flat, symbols)
    found: Tensor = _Native.apply(flat, None, mixtures, options)
    return found


def carry(
    flat: Tensor, symbols: Tensor, lengths: Tensor, spec: Spec, first: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Every state, from the `first` or from zero; and the last. Those two have an LSTM's c too."""
    if spec.backend == "reference":
        every = _every_state(spec.layout.unpack(flat), symbols, lengths, spec, first, whole=True)
        every = every.where(is_live(symbols, lengths)[..., None], 0)
        return every[..., : spec.layout.places["w_hh"][1]], last_of(every, lengths)
    taped = needs_gradient(flat, *([] if first is None else [first]))
    found: tuple[Tensor, Tensor] = _Carry.apply(flat, first, (symbols, lengths, spec, taped))
    return found


def compare(
    flat: Tensor, symbols: Tensor, lengths: Tensor, spec: Spec, candidates: Tensor
) -> Tensor:
    """[R, B, K] the last state's dot product with each candidate [R, B, K, H]."""
    if _is_composed(flat, spec, symbols):
        return (states(flat, symbols, lengths, spec)[:, :, None] * candidates).sum(3)
    taped = needs_gradient(flat, candidates)
    scores: Tensor = _Native.apply(flat, candidates, None, (symbols, lengths, spec, {}, taped))
    return scores


def classify(
    flat: Tensor,
    symbols: Tensor,
    lengths: Tensor,
    spec: Spec,
    targets: Tensor,
    values: tuple[int, ...],
    every_position: bool = False,
) -> Classified:
    """`out` gives logits for each attribute's `values`, of which `targets` are the right ones."""
    if not _is_composed(flat, spec, symbols):
        head = {"targets": targets, "values": values, "every_position": every_position}
        options = symbols, lengths, spec, head, needs_gradient(flat)
        return Classified(*_Native.apply(flat, None, None, options))
    weights = spec.layout.unpack(flat)
    every = _every_state(weights, symbols, lengths, spec)
    # By step and then by message, as wide cells lay them out.
    guessing = every.transpose(1, 2) if every_position else last_of(every, lengths)[:, None]
    mapped = wide.affine if spec.backend == "native" else affine
    logits = mapped(weights, "out", guessing.flatten(1, 2), spec.precision)
    found = choose_each(logits, values, spec.backend)
    choice, policy, entropy = (x.unflatten(1, guessing.shape[1:3]) for x in found)
    wanted = targets[:, None].expand(*policy.shape[:3], -1).split(1, 3)
    each = map(torch.gather, policy.split(list(values), 3), itertools.repeat(3), wanted)
    log_right = torch.cat(list(each), dim=3)
    if not every_position:
        return Classified(-log_right[:, 0], entropy[:, 0], choice[:, 0])
    share = (is_live(symbols, lengths) / lengths[..., None]).mT[..., None]
    last = last_of(choice.transpose(1, 2), lengths)
    return Classified(-(log_right * share).sum(1), (entropy * share).sum(1), last)


def _is_composed(flat: Tensor, spec: Spec, symbols: Tensor) -> bool:
    """Whether its head is made of torch's calls, over the reference's cell or a wide one."""
    return spec.backend == "reference" or (symbols.dim() == 3 and wide.suits(flat, spec))


def _every_state(
    weights: Mapping[str, Tensor],
    symbols: Tensor,
    lengths: Tensor,
    spec: Spec,
    first: Tensor | None = None,
    whole: bool = False,
) -> Tensor:
    """[R, B, T, H], of no meaning past a message's end."""
    fed = symbols if symbols.dim() == 4 else symbols.where(is_live(symbols, lengths), 0)
    if spec.backend == "native":
        return wide.unroll(weights, spec, None, pad(fed.mT, (0, 0, 0, 1)).contiguous()).transpose(
            1, 2
        )
    H = weights["w_hh"].shape[1]
    first = weights["w_hh"].new_zeros(*lengths.shape, H) if first is None else first
    cell, every = Recurrence(weights, spec, first[..., :H], first[..., -H:]), []
    for symbol in fed.unbind(2):
        cell.feed(symbol)
        every.append(cell.state if whole else cell.h)
    return torch.stack(every, dim=2)


def is_live(symbols: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(symbols.shape[2], device=symbols.device) < lengths[..., None]


def last_of(every: Tensor, lengths: Tensor) -> Tensor:
    place = (lengths - 1)[..., None, None].expand(-1, -1, 1, every.shape[3])
    return every.gather(2, place).squeeze(2)


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, flat: Tensor, candidates: Tensor | None, mixtures: Tensor | None, options: Any
    ) -> Any:
        symbols, lengths, spec, head, taped = options
        hidden = spec.layout.places["w_hh"][1]
        if "targets" in head:
            shape = head["targets"].shape
            out = {"cross_entropy": flat.new_empty(shape), "entropy": flat.new_empty(shape)}
            out["choice"] = flat.new_empty(shape, dtype=torch.int64)
        elif candidates is not None:
            out = {"result": flat.new_empty(candidates.shape[:3])}
        elif head["every_position"]:
            out = {"result": flat.new_zeros((*symbols.shape[:3], hidden))}
        else:
            out = {"result": flat.new_empty((*lengths.shape, hidden))}
        heard = {"symbols": symbols, "lengths": lengths} if mixtures is None else {}
        ctx.fixed = heard | head | spec.for_kernel()
        tape = extension().receive(
            weights=flat, candidates=candidates, mixtures=mixtures, taped=taped, **out, **ctx.fixed
        )
        ctx.set_materialize_grads("result" in out)
        ctx.save_for_backward(flat, candidates, mixtures, tape)
        return out["result"] if "result" in out else tuple(out.values())

    @staticmethod
    def backward(ctx: Any, *d: Tensor | None) -> tuple[Tensor | None, ...]:
        flat, candidates, mixtures, tape = ctx.saved_tensors
        given = {"d_result": d[0]} if len(d) == 1 else {"d_cross_entropy": d[0], "d_entropy": d[1]}
        d_flat = flat.new_empty(flat.shape)
        d_candidates = flat.new_empty(candidates.shape) if ctx.needs_input_grad[1] else None
        d_mixtures = mixtures.new_empty(mixtures.shape) if ctx.needs_input_grad[2] else None
        extension().receive(
            weights=flat,
            mixtures=mixtures,
            d_mixtures=d_mixtures,
            candidates=candidates,
            tape=tape,
            d_weights=d_flat,
            d_candidates=d_candidates,
            **given,
            **ctx.fixed,
        )
        return d_flat, d_candidates, d_mixtures, None


class _Carry(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: Tensor, first: Tensor | None, options: Any) -> tuple[Tensor, ...]:
        symbols, lengths, spec, taped = options
        hidden = spec.layout.places["w_hh"][1]
        out = {"result": flat.new_zeros((*symbols.shape, hidden))}
        out["last"] = flat.new_empty((*lengths.shape, hidden * (1 + (spec.cell == "lstm"))))
        ctx.fixed = {"symbols": symbols, "lengths": lengths, "every_position": True}
        ctx.fixed |= spec.for_kernel()
        tape = extension().receive(weights=flat, first=first, taped=taped, **out, **ctx.fixed)
        ctx.save_for_backward(flat, first, tape)
        return tuple(out.values())

    @staticmethod
    def backward(ctx: Any, d_result: Tensor, d_last: Tensor) -> tuple[Tensor | None, ...]:
        flat, first, tape = ctx.saved_tensors
        d = {"d_weights": flat.new_empty(flat.shape), "d_first": None}
        if ctx.needs_input_grad[1]:
            d["d_first"] = first.new_empty(first.shape)
        given = {"first": first, "tape": tape, "d_result": d_result, "d_last": d_last}
        extension().receive(weights=flat, **given, **d, **ctx.fixed)
        return *d.values(), None
