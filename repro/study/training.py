"""Trains a cohort's runs into records, beside any other command in the same folder."""

import gc
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import torch

from repro import __version__
from repro.errors import ReproError
from repro.games.protocol import Run, Workshop
from repro.records.checkpoint import saved_step
from repro.records.record import Provenance, Record
from repro.records.roster import confirm
from repro.study.cohorts import form_cohorts
from repro.study.grid import Study

T = TypeVar("T")
Cohort = Sequence[Run[Any]]

# torch's stable ABI turns a native op's failure to allocate into a plain error that names the call.
_NO_ROOM = re.compile(r"aten::(new_empty|new_zeros|contiguous)\b")


def train_cohort(study: Study, cohort: Cohort, workshop: Workshop) -> bool:
    """Whether all are finished now. Runs that another command has claimed are left to it."""
    store = workshop.store
    with ExitStack() as claims:
        wanted = (run for run in cohort if not store.is_finished(run.id))
        claimed = [run for run in wanted if claims.enter_context(store.claim(run.id))]
        ours = [run for run in claimed if not store.is_finished(run.id)]
        if ours:
            confirm(store, study.design(ours[0]))

        def train(runs: Cohort) -> None:
            # Another command, or a kill while saving, may have left them at different steps.
            unfinished = [run for run in runs if not store.is_finished(run.id)]
            for alike in form_cohorts(
                unfinished, lambda r: saved_step(store.checkpoint_path(r.id)), lambda _: len(runs)
            ):
                _train(study, alike, workshop)

        within_memory(train, ours)
    return all(store.is_finished(run.id) for run in cohort)


def within_memory(work: Callable[[Cohort], T], cohort: Cohort) -> list[T]:
    """Does `work` on the cohort, or on as many parts of it as the GPU's memory requires."""
    try:
        return [work(cohort)]
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and not _NO_ROOM.search(str(error)):
            raise
        if len(cohort) == 1:
            raise ReproError(
                "a single run does not fit in the free memory; free some, or lower batch_size"
            ) from error
    # Only here has the exception let go of the failed attempt's tensors.
    gc.collect()
    torch.cuda.empty_cache()
    half = len(cohort) // 2
    return [*within_memory(work, cohort[:half]), *within_memory(work, cohort[half:])]


def _train(study: Study, cohort: Cohort, workshop: Workshop) -> None:
    for run, done in zip(cohort, study.game.train(cohort, workshop), strict=True):
        provenance = Provenance(
            version=__version__,
            torch=str(torch.__version__),
            device=workshop.engine.hardware,
            backend=workshop.engine.backend,
            cohort_size=len(cohort),
            training_seconds=round(done.training_seconds, 2),
            evaluation_seconds=round(done.evaluation_seconds, 2),
        )
        workshop.store.add(
            Record(**dict(study.design(run)), outcome=done.outcome, provenance=provenance)
        )
