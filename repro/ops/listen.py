"""An LSTM over messages of varying length."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.cell import lstm_cell
from repro.ops.native import Backend, extension, needs_gradient


class Listener(NamedTuple):
    table: Tensor  # [R, V, 4H] each symbol's input to the gates
    w_hh: Tensor  # [R, H, 4H]


def listen(
    symbols: Tensor,
    lengths: Tensor,
    listener: Listener,
    backend: Backend,
    *,
    every_state: bool = False,
) -> Tensor:
    """Read the first `lengths` [R, B] of `symbols` [R, B, T], from a zero state.

    Returns the last state [R, B, H], or every state [R, B, T, H] with zeros after the end.
    """
    if backend == "reference":
        return listen_reference(symbols, lengths, listener, every_state)
    extension()
    keep_tape = needs_gradient(*listener)
    states: Tensor = torch.ops.repro.listen(symbols, lengths, *listener, every_state, keep_tape)[0]
    return states


def listen_reference(
    symbols: Tensor, lengths: Tensor, listener: Listener, every_state: bool
) -> Tensor:
    R, B, T = symbols.shape
    last = h = c = listener.w_hh.new_zeros(R, B, listener.w_hh.shape[1])
    states = []
    for t in range(T):
        live = t < lengths
        h, c = lstm_cell(*listener, symbols[..., t].where(live, 0), h, c)
        last = h.where(live[..., None], last)
        states.append(h.where(live[..., None], 0))
    return torch.stack(states, dim=2) if every_state else last
