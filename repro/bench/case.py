"""Something to time: ours and the usual code, on equal terms."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

Call = Callable[[], object]


class Usual(NamedTuple):
    call: Call
    model: nn.Module | None  # what torch.compile may replace


class Case(NamedTuple):
    name: str
    mean_length: float | None
    flops: float | None  # of one run's matrix products, with no prefix shared
    ours: Callable[[int], tuple[Call, int]]  # from a cohort's size to a call and its run-steps
    usual: Callable[[], Usual]
    largest_cohort: int = 1024
