"""Times contenders in turns, so that a busy moment of the machine falls on all of them."""

import math
import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import torch

from repro.bench.case import Call
from repro.ops.backend import threads, wait_for
from repro.ops.native import kernel_threads

_SAMPLE_SECONDS = 0.06
_WARM_UP_CALLS = {"cpu": 3, "cuda": 6}  # past compiling, and past a graph's capture

Timer = Callable[[int], float]  # from a number of calls to the seconds for one run's work in one

_made: dict[str, Call] = {}  # in a process of the crew


class Timing(NamedTuple):
    """For one run's work."""

    median_ms: float
    spread: float  # the interquartile range over the median


def timer(call: Call, device: torch.device, runs: int = 1, torchs: int = 1, ours: int = 1) -> Timer:
    """With so many threads for torch, and for our kernels."""

    def seconds(calls: int) -> float:
        with threads(torchs), kernel_threads(ours):
            call()  # other contenders have emptied the caches
            wait_for(device)
            started = time.perf_counter()
            for _ in range(calls):
                call()
            wait_for(device)
            return (time.perf_counter() - started) / calls / runs

    return seconds


class Crew(ExitStack):
    """A process on each core, as in training."""

    def __init__(self, cores: int) -> None:
        super().__init__()
        spawn = multiprocessing.get_context("spawn")
        self._members = [self.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(cores)]

    def timer(self, name: str, make: Callable[[], Call], runs: int, cores: int) -> Timer:
        """Each of `cores` processes does the work of `runs` runs. The slowest counts."""
        members = self._members[:cores]
        for made in [member.submit(_make, name, make) for member in members]:
            made.result()

        def seconds(calls: int) -> float:
            each = [member.submit(_time, name, calls) for member in members]
            return max(future.result() for future in each) / runs / len(members)

        return seconds


def time_in_turns(
    timers: Sequence[tuple[Timer, int]], rounds: int, device: torch.device
) -> list[Timing]:
    """Each timer comes with the runs whose work one of its calls does."""
    warm = [runs * min(t(1) for _ in range(_WARM_UP_CALLS[device.type])) for t, runs in timers]
    calls = [math.ceil(_SAMPLE_SECONDS / seconds) for seconds in warm]
    samples = [
        [1000 * seconds(count) for (seconds, _), count in zip(timers, calls, strict=True)]
        for _ in range(rounds)
    ]
    quartiles = np.percentile(samples, [25, 50, 75], axis=0).T.tolist()
    return [Timing(median, (high - low) / median) for low, median, high in quartiles]


def _make(name: str, make: Callable[[], Call]) -> None:
    with threads(1):
        _made[name] = make()


def _time(name: str, calls: int) -> float:
    return timer(_made[name], torch.device("cpu"))(calls)
