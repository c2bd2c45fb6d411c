"""Turns a trained run into plain data."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import Tensor

from repro.errors import InputError
from repro.records.record import BY_EPOCH, Lexicon, Outcome
from repro.train.cohort import Cohort
from repro.train.game import Evaluation
from repro.train.journal import Journal, plain
from repro.train.language import lexicon_of, structure_scores


def outcome_of(alone: Cohort, journal: Journal) -> Outcome:
    """`alone` is the one run, as it was at its reported epoch."""
    metrics: dict[str, float | None] = {}
    series: dict[str, list[float | None]] = {}
    lexicon: Lexicon | None = None
    if journal.reported_epoch:
        # Draws are keyed by the epoch, so this repeats that epoch's evaluation.
        epoch = journal.reported_epoch - 1
        state, evaluation = alone.game_state(0), alone.evaluate(epoch)
        alone.restore_game(0, state)  # or a game that keeps count would count the epoch twice
        metrics = {name: values[epoch] for name, values in journal.epochs.items()}
        lexicon = lexicon_of(evaluation)
        measures, series = measures_of(alone, evaluation)
        metrics |= measures
        metrics |= {n: x for n, x in structure_scores(evaluation).items() if n not in metrics}
    for name, scores in journal.scores.items():
        series[BY_EPOCH + name] = [scores.get(epoch + 1) for epoch in range(max(scores))]
    return Outcome(
        failed=journal.failed,
        first_losses=journal.first_losses,
        epochs=journal.epochs,
        reported_epoch=journal.reported_epoch,
        metrics=metrics,
        lexicon=lexicon,
        series=series,
    )


def measures_of(
    alone: Cohort, evaluation: Evaluation
) -> tuple[dict[str, float | None], dict[str, list[float | None]]]:
    """The single numbers, and the series."""
    singles, series = {}, {}
    for name, value in alone.measure(evaluation).items():
        numbers = _numbers(name, value)
        if isinstance(value, list | tuple | np.ndarray) or len(numbers) != 1:
            series[name] = numbers
        else:
            singles[name] = numbers[0]
    return singles, series


def _numbers(name: str, value: Any) -> list[float | None]:
    try:
        found = value.flatten().tolist() if isinstance(value, Tensor) else value
        listed = found if isinstance(found, Iterable) else [found]
        return [None if x is None or not math.isfinite(x) else plain(x) for x in listed]
    except TypeError as error:
        raise InputError(f"the measure {name!r} must be a number, or a list of them") from error
