"""Wide cells on a GPU, where one run's weights outgrow a block.

cuBLAS takes one product for each step, and each weight's gradient is one more. Between them one
kernel looks up the symbol's row, takes the cell's step, and samples. Nothing adds by atomics.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.ops.layout import Spec
from repro.ops.native import extension, needs_gradient
from repro.settings import Precision

WIDEST_IN_A_BLOCK = 128

# For each device where this way has passed the self-check: the hidden size past which it is used.
thresholds: dict[torch.device, int] = {}

_ALIGNMENT = 16  # of widths, for tensor cores
_KEPT = {"lstm": 4, "gru": 4, "rnn": 1}


class Sampling(NamedTuple):
    uniforms: Tensor | None  # [R, B, T], or None for the argmax
    never_end: bool


def suits(flat: Tensor, spec: Spec) -> bool:
    hidden = spec.layout.places["w_hh"][1]
    return spec.backend == "native" and hidden > thresholds.get(flat.device, math.inf)


def affine(weights: Mapping[str, Tensor], name: str, x: Tensor, precision: Precision) -> Tensor:
    product: Tensor = _Product.apply(x, weights[f"{name}.weight"], precision)
    return product + weights[f"{name}.bias"][:, None]


def rows(table: Tensor, dim: int, index: Tensor) -> Tensor:
    """As `gather` of whole rows [R, B, H], whose own gradient adds up in no fixed order."""
    assert dim == 1
    found: Tensor = _Rows.apply(table, index)
    return found


def unroll(
    weights: Mapping[str, Tensor],
    spec: Spec,
    first: tuple[Tensor, Tensor] | None,
    fed: Tensor,
    sampling: Sampling | None = None,
) -> Tensor:
    """[R, T, B, H] the states after each of the first T of `fed` [R, T + 1, B].

    With `sampling`, each state chooses the next of `fed`, which is written in place.
    """
    table = affine(weights, "input", weights["embedding"], spec.precision)
    learning = table, weights["w_hh"], weights["b_hh"], *(first or (None, None))
    out = (weights["out.weight"].detach(), weights["out.bias"].detach()) if sampling else None
    taped = needs_gradient(*(x for x in learning if x is not None))
    states: Tensor = _Unroll.apply(*learning, (spec, fed, sampling, out, taped))
    return states


def _kind(precision: Precision) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _operand(x: Tensor, precision: Precision, rows: int = 0) -> Tensor:
    """With zeros past its last column, and up to so many rows."""
    shape = len(x), rows or x.shape[1], _padded(x.shape[2])
    if shape == x.shape:
        return x.to(_kind(precision))
    padded = x.new_zeros(shape, dtype=_kind(precision))
    padded[:, : x.shape[1], : x.shape[2]] = x
    return padded


def _times(a: Tensor, b: Tensor) -> Tensor:
    """Its sums are float32. Only a GPU gives those for bfloat16 operands."""
    if a.is_cuda and a.dtype != torch.float32:
        return torch.bmm(a, b, out_dtype=torch.float32)
    return torch.bmm(a.float(), b.float())


def _sums_by(index: Tensor, values: Tensor, count: int) -> Tensor:
    """[R, count, width] of `values` [R, N, width], as a product with one-hots."""
    one_hots = values.new_zeros(*index.shape, _padded(count)).scatter_(2, index[..., None], 1)
    return _times(one_hots.mT, values)[:, :count]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, precision: Precision) -> Tensor:
        ctx.precision, ctx.sizes = precision, weight.shape[1:]
        x = _operand(x, precision)
        weight = _operand(weight, precision, x.shape[2])
        ctx.save_for_backward(x, weight)
        return _times(x, weight)[..., : ctx.sizes[1]]

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (inputs, outputs), d = ctx.saved_tensors, ctx.sizes, _operand(d, ctx.precision)
        d_x = _times(d, weight.mT)[..., :inputs] if ctx.needs_input_grad[0] else None
        return d_x, _times(x.mT, d)[:, :inputs, :outputs], None


class _Rows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.count = index[..., 0], table.shape[1]
        return table.gather(1, index)

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor, None]:
        return _sums_by(ctx.index, d, ctx.count), None


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,
        w_hh: Tensor,
        b_hh: Tensor,
        first_h: Tensor | None,
        first_c: Tensor | None,
        options: Any,
    ) -> Tensor:
        spec, fed, sampling, out, taped = options
        (R, slots, B), (H, G), kind = fed.shape, w_hh.shape[1:], _kind(spec.precision)
        T, width = slots - 1, _padded(G) + (_padded(out[1].shape[1]) if out else 0)
        # One product gives both the next step's gates and this step's logits.
        right = table.new_zeros((R, _padded(H), width), dtype=kind)
        right[:, :H, :G] = w_hh
        given = {"table": table.contiguous(), "bias": b_hh.contiguous(), "fed": fed}
        if sampling:
            right[:, :H, _padded(G) :][..., : out[0].shape[2]] = out[0]
            uniforms = None if sampling.uniforms is None else sampling.uniforms.contiguous()
            given |= {
                "out_bias": out[1].contiguous(),
                **sampling._replace(uniforms=uniforms)._asdict(),
            }
        operands = table.new_zeros((R, slots, B, _padded(H)), dtype=kind)
        h = table.new_empty((R, slots, B, H))
        c = table.new_empty(h.shape) if spec.cell == "lstm" else None
        kept = table.new_empty((R, T, B, _KEPT[spec.cell] * H)) if taped else None
        for states, start in (h, first_h), (c, first_c):
            if states is not None:
                states[:, 0].zero_() if start is None else states[:, 0].copy_(start)
        if first_h is not None:
            operands[:, 0, :, :H] = first_h
        ctx.fixed = spec.for_kernel()
        given |= {"h": h, "c": c, "kept": kept, "operands": operands.view(torch.uint8), **ctx.fixed}
        for t in range(T + bool(sampling)):
            extension().step(step=t, product=_times(operands[:, t], right), **given)
        ctx.cell, ctx.sizes = spec.cell, table.shape[1:]
        ctx.save_for_backward(right[..., : _padded(G)], operands, h, c, kept, fed)
        return h[:, 1:]

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        right, operands, h, c, kept, fed = ctx.saved_tensors
        (R, T, B, H), (symbols, G) = d_states.shape, ctx.sizes
        d_sums = operands.new_zeros((R, T, B, _padded(G)))
        d_fed = torch.zeros_like(d_sums) if ctx.cell == "gru" else d_sums
        d_h, d_c = h.new_zeros((2, R, B, H))
        given = {"d_states": d_states.contiguous(), "d_h": d_h, "d_c": d_c, "h": h, "c": c}
        given |= {"d_sums": d_sums.view(torch.uint8), "d_fed": d_fed.view(torch.uint8)}
        product, wants_first = None, ctx.needs_input_grad[3]
        for t in reversed(range(T)):
            extension().step(step=t, product=product, kept=kept, **given, **ctx.fixed)
            product = _times(d_sums[:, t], right.mT) if t or wants_first else None
        d_sums, heard = d_sums.flatten(1, 2), fed[:, :T].flatten(1).clamp(0, symbols - 1)
        return (
            _sums_by(heard, d_fed.flatten(1, 2), symbols)[..., :G],
            _times(operands[:, :T].flatten(1, 2).mT, d_sums)[:, :H, :G],
            d_sums.sum(1, dtype=torch.float32)[:, :G],
            None if product is None else d_h + product[..., :H],
            d_c if c is not None and ctx.needs_input_grad[4] else None,
            None,
        )
