"""A game's memory and time, measured by training it briefly."""

import math
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from repro.errors import InputError
from repro.ops.backend import Engine, wait_for
from repro.train.cohort import Cohort
from repro.train.recording import tensors_in
from repro.train.run import Run

_LARGEST_CPU_BATCH = 256  # costs grow in proportion, and large batches take seconds a step
_STATE_COPIES = 3  # with the optimiser's, and a checkpoint's
_UNSEEN = 2  # backward passes and kernels' own scratch are not seen
_CHEAP_BYTES = 1 << 30
_TIMING_SECONDS = 0.04
_SLOW_STEP_SECONDS = 0.3
_LONGEST_WARM_UP_SECONDS = 5.0
_WARM_UP_STEPS = {"cpu": 2, "cuda": 6}  # past the step's recording, or its graph's capture


class Footprint(NamedTuple):
    """In bytes."""

    shared: int  # by all runs
    step: int  # what one run's step touches
    each: int  # a generous estimate of the most that one run adds
    lone_step_seconds: float
    evaluation_seconds: float
    disk: int = 0  # a finished run's checkpoint and weights


def footprint(run: Run, engine: Engine, room: float = math.inf) -> Footprint:
    """Refuses a run that needs more than `room` bytes, before it has used that many."""
    (small,), scale = _scaled_down([run], engine)
    with _PeakMemory({}, _STATE_COPIES, room):
        cohort = _for_timing([small], engine)
    other = _for_timing([small], engine)
    held, theirs = _storages(cohort), _storages(other)
    shared = sum(size for address, size in held.items() if address in theirs)
    learning = sum(descent.weights.nbytes for descent in cohort.descents.values())
    with _PeakMemory(held, scale, room) as stepping:
        seconds = _seconds_of(cohort.take_steps, 0, 1)
    if seconds < _LONGEST_WARM_UP_SECONDS:  # a first step also imports things
        seconds = _seconds_of(other.take_steps, 0, 1)
    with _PeakMemory(held, 1, room) as evaluating:
        # With slow steps it could take many minutes.
        evaluation = _seconds_of(cohort.evaluate, 0) if seconds < _SLOW_STEP_SECONDS else 0
    step = int(stepping.peak * scale) + _STATE_COPIES * learning
    state, working = _STATE_COPIES * (sum(held.values()) - shared), max(step, evaluating.peak)
    unseen = run.game.stand_in(run.settings)[1]
    if (least := unseen + sum(held.values()) + working) > room:
        raise _too_large(least, room)
    kept = cohort.trainer_state(0).values(), *[cohort.game_state(0).values()] * _STATE_COPIES
    disk = sum(tensor.nbytes for group in kept for tensor in group)
    each = state + _UNSEEN * working
    return Footprint(shared + unseen, step, each, seconds * scale, evaluation, disk)


def _too_large(needed: float, room: float) -> InputError:
    return InputError(
        f"one run would need at least {needed / 1e9:,.1f} GB of memory, and there are "
        f"{room / 1e9:,.1f}; lower batch_size, or the sizes of the agents and their inputs"
    )


def step_seconds(runs: Sequence[Run], engine: Engine, known: Footprint) -> float:
    """For the whole cohort, untrained."""
    if known.lone_step_seconds > _SLOW_STEP_SECONDS and engine.device.type == "cpu":
        return known.lone_step_seconds * len(runs)
    small, scale = _scaled_down(runs, engine)
    cohort, taken = _for_timing(small, engine), 0
    cohort.take_steps(0, _WARM_UP_STEPS[engine.device.type])
    wait_for(engine.device)
    started = time.perf_counter()
    while (spent := time.perf_counter() - started) < _TIMING_SECONDS:
        cohort.take_steps(taken % small[0].steps, 1)
        wait_for(engine.device)
        taken += 1
    return spent / taken * scale


def _seconds_of(work: Callable[..., object], *arguments: int) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _for_timing(runs: Sequence[Run], engine: Engine) -> Cohort:
    cohort = Cohort(runs, engine)
    cohort.prepare(only_to_time=True)
    return cohort


def _scaled_down(runs: Sequence[Run], engine: Engine) -> tuple[Sequence[Run], float]:
    batch = runs[0].settings.batch_size
    smaller = runs[0].game.stand_in(runs[0].settings)[0]
    largest = smaller.pop("batch_size", _LARGEST_CPU_BATCH)
    if engine.device.type == "cpu" and batch > largest:
        smaller["batch_size"] = largest
    copies = [Run(r.game, r.settings.model_copy(update=smaller), r.seed) for r in runs]
    return copies, batch / copies[0].settings.batch_size


def _storages(cohort: Cohort) -> dict[int, int]:
    held = [[vars(module) for module in cohort.game.modules()], cohort.descents]
    storages = (tensor.untyped_storage() for tensor in tensors_in(held))
    return {storage.data_ptr(): storage.nbytes() for storage in storages}


class _PeakMemory(TorchFunctionMode):
    """The most bytes alive at once, among the tensors that Python sees and that are not `known`.

    Once going on would be costly, it refuses if `factor` times that passes `room`.
    """

    def __init__(self, known: dict[int, int], factor: float, room: float) -> None:
        super().__init__()
        self._known, self._factor, self._room, self.peak = known, factor, room, 0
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
        if self.peak > _CHEAP_BYTES and self.peak * self._factor > self._room:
            raise _too_large(self.peak * self._factor, self._room)
        return result
