"""The LSTM cell of the reference implementations."""

import torch
from torch import Tensor


def lstm_cell(
    table: Tensor, w_hh: Tensor, symbol: Tensor, h: Tensor, c: Tensor
) -> tuple[Tensor, Tensor]:
    """One step. A table row is a symbol's embedding through the input weights, with the biases."""
    fed = table.gather(1, symbol[..., None].expand(-1, -1, table.shape[2]))
    i, f, g, o = torch.baddbmm(fed, h, w_hh).chunk(4, dim=2)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c
