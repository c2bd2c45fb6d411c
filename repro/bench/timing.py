"""Times contenders in turns, so that a busy moment of the machine falls on all of them."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from repro.games.loop import wait_for
from repro.ops.backend import threads

_SAMPLE_SECONDS = 0.02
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
