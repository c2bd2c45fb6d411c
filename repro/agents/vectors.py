"""A fixed table of vectors, which all runs share."""

from torch import Tensor

from repro.agents.parts import Part
from repro.agents.shapes import require_shape
from repro.ops.rows import match


class Vectors(Part):
    """`table` is [rows, width], and may be mapped from a file."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = table

    def forward(self, rows: Tensor) -> Tensor:
        return self.table.index_select(0, rows.flatten()).view(*rows.shape, self.table.shape[1])

    def match(self, queries: Tensor, rows: Tensor) -> Tensor:
        """[runs, batch, Q, K] dot products of each query with each of its episode's rows."""
        require_shape("the rows", rows, self.runs, "batch", "K")
        require_shape("the queries", queries, *rows.shape[:2], "Q", self.table.shape[1])
        return match(queries, self.table, rows, self.engine.backend)
