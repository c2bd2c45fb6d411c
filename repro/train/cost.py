"""A game's memory and time, measured by training it briefly."""

import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from repro.ops.backend import Engine, wait_for
from repro.train.cohort import Cohort
from repro.train.recording import tensors_in
from repro.train.run import Run

_LARGEST_CPU_BATCH = 256  # costs grow in proportion, and large batches take seconds a step
_TIMING_SECONDS = 0.04
_SLOW_STEP_SECONDS = 0.3
_LONGEST_WARM_UP_SECONDS = 5.0
_GPU_WARM_UP_STEPS = 6  # past a graph's capture


class Footprint(NamedTuple):
    """In bytes."""

    shared: int  # by all runs
    step: int  # what one run's step touches
    each: int  # a generous estimate of the most that one run adds
    lone_step_seconds: float


def footprint(run: Run, engine: Engine) -> Footprint:
    (small,), scale = _scaled_down([run], engine)
    cohort, other = (_for_timing([small], engine) for _ in range(2))
    held, theirs = _storages(cohort), _storages(other)
    shared = sum(size for address, size in held.items() if address in theirs)
    learning = sum(descent.weights.nbytes for descent in cohort.descents.values())
    with _PeakMemory(held) as stepping:
        seconds = _seconds_of_a_step(cohort)
    if seconds < _LONGEST_WARM_UP_SECONDS:  # a first step also imports things
        seconds = _seconds_of_a_step(other)
    with _PeakMemory(held) as evaluating:
        if seconds < _SLOW_STEP_SECONDS:  # or it could take many minutes
            cohort.evaluate(0)
    step = int(stepping.peak * scale) + 3 * learning
    # Backward passes and kernels' own scratch are not seen, and checkpoints copy the state.
    each = 3 * (sum(held.values()) - shared) + 2 * max(step, evaluating.peak)
    return Footprint(shared, step, each, seconds * scale)


def step_seconds(runs: Sequence[Run], engine: Engine, known: Footprint) -> float:
    """For the whole cohort, untrained."""
    if known.lone_step_seconds > _SLOW_STEP_SECONDS and engine.device.type == "cpu":
        return known.lone_step_seconds * len(runs)
    small, scale = _scaled_down(runs, engine)
    cohort, taken = _for_timing(small, engine), 0
    cohort.take_steps(0, 1 if engine.device.type == "cpu" else _GPU_WARM_UP_STEPS)
    wait_for(engine.device)
    started = time.perf_counter()
    while (spent := time.perf_counter() - started) < _TIMING_SECONDS:
        cohort.take_steps(taken % small[0].steps, 1)
        wait_for(engine.device)
        taken += 1
    return spent / taken * scale


def _seconds_of_a_step(cohort: Cohort) -> float:
    started = time.perf_counter()
    cohort.take_steps(0, 1)
    return time.perf_counter() - started


def _for_timing(runs: Sequence[Run], engine: Engine) -> Cohort:
    cohort = Cohort(runs, engine)
    cohort.prepare(only_to_time=True)
    return cohort


def _scaled_down(runs: Sequence[Run], engine: Engine) -> tuple[Sequence[Run], float]:
    batch = runs[0].settings.batch_size
    if engine.device.type != "cpu" or batch <= _LARGEST_CPU_BATCH:
        return runs, 1
    smaller = {"batch_size": _LARGEST_CPU_BATCH}
    copies = [Run(r.game, r.settings.model_copy(update=smaller), r.seed) for r in runs]
    return copies, batch / _LARGEST_CPU_BATCH


def _storages(cohort: Cohort) -> dict[int, int]:
    held = [[vars(module) for module in cohort.game.modules()], cohort.descents]
    storages = (tensor.untyped_storage() for tensor in tensors_in(held))
    return {storage.data_ptr(): storage.nbytes() for storage in storages}


class _PeakMemory(TorchFunctionMode):
    """The most bytes alive at once, among the tensors that Python sees and that are not `known`."""

    def __init__(self, known: dict[int, int]) -> None:
        super().__init__()
        self._known, self.peak = known, 0
        self._alive: dict[int, int] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in tensors_in([args[:1], result]):
            if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or tensor.is_sparse:
                continue
            storage = tensor.untyped_storage()
            if (address := storage.data_ptr()) not in self._known and address not in self._alive:
                self._alive[address] = storage.nbytes()
                weakref.finalize(storage, self._alive.pop, address, None)
                self.peak = max(self.peak, sum(self._alive.values()))
        return result
