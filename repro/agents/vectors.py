"""A fixed table of vectors, which all runs share."""

from dataclasses import dataclass, field
from functools import lru_cache

import torch
from torch import Tensor

from repro.agents.parts import Part
from repro.agents.shapes import require_shape
from repro.ops.backend import Engine
from repro.ops.rows import match
from repro.settings import Precision


@dataclass(frozen=True)
class _Source:
    """Views of the same memory are equal, so that every cohort gets one copy on a GPU."""

    address: int
    shape: torch.Size
    dtype: torch.dtype
    table: Tensor = field(compare=False)


@lru_cache(maxsize=4)
def _resident(source: _Source, device: torch.device) -> Tensor:
    return source.table.to(device)


class Vectors(Part):
    """`table` is [rows, width], and may be mapped from a file."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        table = table.contiguous()
        self._source = _Source(table.data_ptr(), table.shape, table.dtype, table)

    def bind(self, runs: int, engine: Engine, precision: Precision) -> None:
        super().bind(runs, engine, precision)
        self.table = _resident(self._source, engine.device)

    def forward(self, rows: Tensor) -> Tensor:
        return self.table.index_select(0, rows.flatten()).view(*rows.shape, self.table.shape[1])

    def match(self, queries: Tensor, rows: Tensor) -> Tensor:
        """[runs, batch, Q, K] dot products of each query with each of its episode's rows."""
        require_shape("the rows", rows, self.runs, "batch", "K")
        require_shape("the queries", queries, *rows.shape[:2], "Q", self.table.shape[1])
        return match(queries, self.table, rows, self.engine.backend)
