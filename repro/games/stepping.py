"""Takes a cohort's steps the fastest way that its engine has."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, Self, TypeVar

import torch
from torch import Tensor

from repro.games.graph import Replayed
from repro.games.loop import wait_for
from repro.ops.backend import Engine

_TIMING_SECONDS = 0.3


class Runs(Protocol):
    """A cohort's tensors. A slice is a view of some of its runs."""

    @property
    def engine(self) -> Engine: ...

    def __len__(self) -> int: ...

    def __getitem__(self, runs: slice) -> Self: ...


C = TypeVar("C", bound=Runs)


def batches(cohort: Runs) -> list[slice]:
    """The runs that PyTorch may compute together.

    Its CPU kernels round differently with the shape of a batch, so there each run goes alone.
    """
    if cohort.engine.device.type == "cpu":
        return [slice(run, run + 1) for run in range(len(cohort))]
    return [slice(None)]


class Stepper:
    """`log` holds the current epoch, as [R, steps, columns]. Its first column is the loss.

    `step` takes one step in PyTorch. `fused`, if there is one, takes many in native code.
    """

    def __init__(
        self,
        cohort: C,
        log_shape: tuple[int, int],
        step: Callable[[C, Tensor], Tensor],
        fused: Callable[[C, int, int], Tensor] | None,
    ) -> None:
        device = cohort.engine.device
        self.log = torch.zeros(len(cohort), *log_shape, device=device)
        self._fused = partial(fused, cohort) if fused else None
        self._counter = torch.zeros((), dtype=torch.int64, device=device)
        parts = [(partial(step, cohort[runs]), self.log[runs]) for runs in batches(cohort)]
        self._step = Replayed(partial(_logged_step, parts, self._counter), device)

    def take(self, first_step: int, steps: int) -> None:
        """The steps must lie within one epoch."""
        if self._fused:
            start = first_step % self.log.shape[1]
            self.log[:, start : start + steps] = self._fused(first_step, steps)
            return
        self._counter.fill_(first_step)
        for _ in range(steps):
            self._step()

    def seconds_a_step(self) -> float:
        """Measured by training, so the cohort is spent."""
        taken, spent = 0, 0.0
        while spent < _TIMING_SECONDS or (self.log.is_cuda and taken < 8):
            steps = min(max(taken, 1), self.log.shape[1])
            started = time.perf_counter()
            self.take(0, steps)
            wait_for(self.log.device)
            last = time.perf_counter() - started
            taken, spent = taken + steps, spent + last
        return last / steps


def _logged_step(parts: Sequence[tuple[Callable[[Tensor], Tensor], Tensor]], step: Tensor) -> None:
    for train_step, log in parts:
        log.index_copy_(1, (step % log.shape[1]).view(1), train_step(step)[:, None])
    step += 1
