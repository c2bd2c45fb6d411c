"""The recurrent cells of the references. Their gates are in PyTorch's order."""

from collections.abc import Mapping

import torch
from torch import Tensor

from repro.ops.layout import Cell, Spec, Weight, affine_weights
from repro.ops.precision import affine, product

GATES: dict[Cell, int] = {"lstm": 4, "gru": 3, "rnn": 1}


def recurrent_weights(symbols: int, embedding: int, hidden: int, cell: Cell) -> dict[str, Weight]:
    gates = GATES[cell] * hidden
    return {
        "embedding": Weight((symbols, embedding), "normal"),
        **affine_weights("input", embedding, gates, fan_in=hidden),
        "w_hh": Weight((hidden, gates), hidden),
        "b_hh": Weight((gates,), hidden),
    }


class Recurrence:
    """Holds the state [R, B, H], and takes a step for each symbol [R, B] or mixture [R, B, V]."""

    def __init__(self, weights: Mapping[str, Tensor], spec: Spec, h: Tensor, c: Tensor) -> None:
        self.h, self._c, self._weights, self._spec = h, c, weights, spec
        self._table = affine(weights, "input", weights["embedding"], spec.precision)

    @property
    def state(self) -> Tensor:
        """h, and then an LSTM's c."""
        return torch.cat([self.h, self._c], dim=2) if self._spec.cell == "lstm" else self.h

    def feed(self, symbol: Tensor) -> Tensor:
        table, bias, precision = self._table, self._weights["b_hh"][:, None], self._spec.precision
        recurrent = product(self.h, self._weights["w_hh"], precision)
        if symbol.dim() == 2:
            fed = table.gather(1, symbol[..., None].expand(-1, -1, table.shape[2]))
            recurrent = recurrent + bias
        elif self._spec.cell == "gru":
            fed, recurrent = product(symbol, table, precision), recurrent + bias
        else:  # the kernels round both biases with the table
            fed = product(symbol, table + bias, precision)
        if self._spec.cell == "lstm":
            i, f, g, o = (fed + recurrent).chunk(4, dim=2)
            self._c = f.sigmoid() * self._c + i.sigmoid() * g.tanh()
            self.h = o.sigmoid() * self._c.tanh()
        elif self._spec.cell == "gru":
            reset, update, _ = (fed + recurrent).sigmoid().chunk(3, dim=2)
            candidate = fed.chunk(3, dim=2)[2] + reset * recurrent.chunk(3, dim=2)[2]
            self.h = torch.lerp(candidate.tanh(), self.h, update)
        else:
            self.h = (fed + recurrent).tanh()
        return self.h
