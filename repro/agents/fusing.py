"""Hands torch's own layers to the ops."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn

from repro.ops.backend import choose_engine
from repro.ops.cells import recurrent_weights
from repro.ops.layout import Cell, Layout, Spec, affine_weights
from repro.ops.native import Backend, check_faults, extension
from repro.settings import Precision


@contextmanager
def fused(
    embedding: Tensor,
    recurrent: nn.Module,
    cell: Cell,
    precision: Precision = "float32",
    out: nn.Linear | None = None,
    reads_symbols: bool = True,
) -> Iterator[tuple[Tensor, Spec]]:
    """Their weights as one run's, while autocast is off."""
    suffix = "_l0" if isinstance(recurrent, nn.RNNBase) else ""
    names = "weight_ih", "bias_ih", "weight_hh", "bias_hh"
    w_ih, b_ih, w_hh, b_hh = (getattr(recurrent, name + suffix) for name in names)
    weights = [embedding, w_ih.T, b_ih, w_hh.T, b_hh, *([out.weight.T, out.bias] if out else [])]
    with torch.autocast(embedding.device.type, enabled=False):
        backend = _backend(embedding.device, embedding.dtype)
        if backend == "native":
            extension().set_threads(torch.get_num_threads())  # for the backward pass too
        layout = _layout(*embedding.shape, w_hh.shape[1], cell, out is not None)
        flat = torch.cat([weight.flatten() for weight in weights])[None]
        yield flat, Spec(layout, backend, precision, cell, torch.get_num_threads() * flat.is_cpu)
    may_be_flagged = reads_symbols and flat.is_cuda and backend == "native"
    if may_be_flagged and not torch.cuda.is_current_stream_capturing():
        check_faults(flat.device)  # a kernel can only flag a symbol outside the alphabet


@cache
def _layout(symbols: int, embedding: int, hidden: int, cell: Cell, speaks: bool) -> Layout:
    recurrent = recurrent_weights(symbols, embedding, hidden, cell)
    return Layout(recurrent | (affine_weights("out", hidden, symbols - 1) if speaks else {}))


def _backend(device: torch.device, dtype: torch.dtype) -> Backend:
    if dtype != torch.float32 or device.type not in ("cpu", "cuda"):
        return "reference"
    # The first call checks gradients, and selects the GPU; neither may leak into the caller.
    with (
        torch.inference_mode(False),
        torch.cuda.device(device.index if device.type == "cuda" else -1),
    ):
        return choose_engine(device, "auto").backend
