"""Something to time: ours and the usual code, on equal terms."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from repro.train.cohort import Cohort
from repro.train.run import Run

Call = Callable[[], object]

# So slow a rate keeps the agents, and so their messages' lengths, as they were set.
STILL = 1e-12
_SEEDS = 10  # as in the grids


class Usual(NamedTuple):
    call: Call
    model: nn.Module | None  # what torch.compile may replace


class Case(NamedTuple):
    name: str
    mean_length: float | None
    flops: float | None  # of one run's matrix products, with no prefix shared
    run: Run  # whose cohorts are sized as a study's would be
    ours: Callable[[int], Call]  # for a cohort of that size; another process can unpickle it
    usual: Callable[[], Usual] | None


def copies(run: Run, count: int) -> list[Run]:
    return [Run(run.game, run.settings, index % _SEEDS) for index in range(count)]


def stepping(cohort: Cohort) -> Call:
    """Each call takes the next step, so that the same inputs do not sit in the cache."""
    steps = itertools.count()
    return lambda: cohort.take_steps(next(steps), 1)
