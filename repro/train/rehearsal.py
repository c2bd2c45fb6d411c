"""Tries a user's game before it trains, for faults that would give wrong numbers in silence."""

import pickle
import random
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from repro.errors import InputError
from repro.ops.backend import Engine
from repro.ops.native import Backend
from repro.train.cohort import Cohort
from repro.train.outcome import measures_of
from repro.train.run import Run
from repro.train.source import GameError, blaming_the_game

_EARLY_STEPS = range(3, 11)  # several, since a wrong choice may be right by chance
_ADVICE = (
    "Look for a mean, a sum or an index over the run axis, for randomness "
    "that does not come from `draw`, and for state that is neither a parameter nor a buffer."
)


def rehearse(run: Run, backend: Backend) -> None:
    """A run must give the same alone as in a cohort, and the same after a restart."""
    # No other axis should have the cohort's size, or a wrong shape could broadcast.
    sizes = set(dict(run.settings).values())
    count = next(size for size in (3, 5, 7, 11, 13) if size not in sizes or size == 13)
    generators = _global_generators()
    try:
        with blaming_the_game():
            _compare(run, count, Engine(torch.device("cpu"), backend))
    except InputError as error:
        raise GameError(f"{error} [in a rehearsal with {count} runs]") from error
    if generators != _global_generators():
        raise InputError(
            f"{run.game.__name__} uses the global generator of `random` or `numpy.random`, so its "
            "runs could be neither repeated nor resumed. Take the numbers from `draw`."
        )


def _compare(run: Run, count: int, engine: Engine) -> None:
    runs = [Run(run.game, run.settings, run.seed + offset) for offset in range(count)]
    cohort, alone = Cohort(runs, engine), Cohort(runs[-1:], engine)
    _require_same(run, "the parameter or buffer", _state(cohort), _state(alone))
    cohort.prepare(only_to_time=True)
    for epoch in range(2):
        cohort.take_steps(epoch, 1)
        cohort.evaluate(epoch)
    cohort.take_steps(2, 1)  # a restart may come in the middle of an epoch
    alone.restore_game(0, cohort.game_state(count - 1, whole=True))
    alone.prepare(only_to_time=True)
    for step in *_EARLY_STEPS, run.steps - 1:
        _require_same(run, "play's", cohort.play(step), alone.play(step))
    _require_same(run, "the buffer", _state(cohort), _state(alone))
    together, apart = cohort.evaluate(0), alone.evaluate(0)
    _require_same(run, "evaluate's", together.metrics, apart.metrics)
    measures_of(alone, apart)


def _global_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _state(cohort: Cohort) -> dict[str, Tensor]:
    return {name: x[None] for name, x in cohort.game_state(-1, whole=True).items()}


def _require_same(
    run: Run, what: str, in_cohort: Mapping[str, Tensor], alone: Mapping[str, Tensor]
) -> None:
    for name, expected in alone.items():
        found, where = in_cohort[name][-1:], f"{run.game.__name__}: {what} {name!r}"
        if found.shape != expected.shape:
            raise InputError(
                f"{where} has shape {list(found.shape[1:])} for each run of a cohort, and "
                f"{list(expected.shape[1:])} for a run alone. Only its first axis may be the runs, "
                "parameters and buffers are declared without it, and nothing else may keep state."
            )
        if not torch.allclose(found.double(), expected.double(), 1e-3, 1e-4, equal_nan=True):
            raise InputError(f"{where} depends on which other runs are trained, or when. {_ADVICE}")
