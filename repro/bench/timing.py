"""Times contenders in turns, so that a busy moment of the machine falls on all of them."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from repro.games.loop import wait_for
from repro.ops.backend import one_thread, threads

_SAMPLE_SECONDS, _SCALING_SECONDS = 0.02, 0.07
_WARM_UP_CALLS = {"cpu": 2, "cuda": 6}  # past compiling, and past a graph's capture


class Contender(NamedTuple):
    call: Callable[[], object]
    runs: int  # how many runs' work one call does
    threads: int


class Timing(NamedTuple):
    """For one run's work."""

    median_ms: float
    spread: float  # the interquartile range over the median


def time_in_turns(
    contenders: Sequence[Contender], rounds: int, device: torch.device
) -> list[Timing]:
    def sample(contender: Contender, calls: int) -> float:
        with threads(contender.threads):
            wait_for(device)
            started = time.perf_counter()
            for _ in range(calls):
                contender.call()
            wait_for(device)
            return (time.perf_counter() - started) / calls

    warm = [min(sample(c, 1) for _ in range(_WARM_UP_CALLS[device.type])) for c in contenders]
    calls = [math.ceil(_SAMPLE_SECONDS / seconds) for seconds in warm]
    samples = [
        [1000 * sample(c, n) / c.runs for c, n in zip(contenders, calls, strict=True)]
        for _ in range(rounds)
    ]
    quartiles = np.percentile(samples, [25, 50, 75], axis=0).T.tolist()
    return [Timing(median, (high - low) / median) for low, median, high in quartiles]


def scaling(workloads: Sequence[Sequence[Callable[[], object]]], rounds: int) -> list[float]:
    """For each workload, the rate of all its calls at once over the rate of one.

    Each call has a worker thread, as in training. Workloads take turns.
    """

    def rate(call: Callable[[], object]) -> float:
        torch.set_num_threads(1)
        started, count = time.perf_counter(), 0
        while time.perf_counter() - started < _SCALING_SECONDS:
            call()
            count += 1
        return count / (time.perf_counter() - started)

    with one_thread(), ThreadPoolExecutor(len(workloads[0])) as pool:
        ratios = [
            [sum(pool.map(rate, calls)) / sum(pool.map(rate, calls[:1])) for calls in workloads]
            for _ in range(rounds)
        ]
    return [float(median) for median in np.median(ratios, axis=0)]
