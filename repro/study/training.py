"""Trains a cohort's runs into records, beside any other command in the same folder."""

import gc
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

import torch

from repro import __version__
from repro.errors import ReproError
from repro.files import atomic_write
from repro.ops.backend import exact_products, is_out_of_memory
from repro.records.checkpoint import saved_step
from repro.records.record import Provenance, Record
from repro.records.roster import confirm
from repro.records.store import Pretrained, Store
from repro.stopping import Stopped
from repro.study import format1
from repro.study.cohorts import grouped
from repro.study.grid import Study
from repro.train.journal import save_tensors
from repro.train.run import Run
from repro.train.source import blaming_the_game
from repro.train.trainer import Context, Finished, train

log = logging.getLogger(__name__)

T = TypeVar("T")
WAIT_SECONDS = 0.2


def train_cohort(study: Study, cohort: Sequence[Run], context: Context) -> bool:
    """Whether all are finished now. Runs that another command has claimed are left to it."""
    store = context.store
    if not (wanted := [run for run in cohort if not store.is_finished(run.id)]):
        return True
    _pretrain(study, wanted, context)
    with ExitStack() as claims, blaming_the_game(), exact_products():
        ours = [run for run in wanted if claims.enter_context(store.claim(run.id))]
        if ours and not isinstance(store, Pretrained):
            confirm(store, study.design(ours[0]))
        for run in ours:
            format1.migrate(run, store, context.engine.backend)
            if isinstance(store, Pretrained):
                _take_over(run, Store(store.folder.parent / study.name), store)

        def train_part(runs: Sequence[Run]) -> None:
            # Another command, or a kill while saving, may have left them at different steps.
            unfinished = (run for run in runs if not store.is_finished(run.id))
            for alike in grouped(unfinished, lambda r: saved_step(store.checkpoint_path(r.id))):
                for finished in train(alike, context):
                    _deliver(study, finished, len(alike), context)

        within_memory(train_part, ours)
    return all(store.is_finished(run.id) for run in cohort)


def within_memory(work: Callable[[Sequence[Run]], T], cohort: Sequence[Run]) -> list[T]:
    """Does `work` on the cohort, or on as many parts of it as the memory requires."""
    try:
        return [work(cohort)]
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        if len(cohort) == 1:
            asked = str(error).splitlines()[0] if str(error) else "no more was to be had"
            raise ReproError(
                "a single run does not fit in the free memory; free some, or lower batch_size "
                f"({asked:.200})"
            ) from error
    # Only here has the exception let go of the failed attempt's tensors.
    gc.collect()
    torch.cuda.empty_cache()
    half = len(cohort) // 2
    return [*within_memory(work, cohort[:half]), *within_memory(work, cohort[half:])]


def _pretrain(study: Study, runs: Sequence[Run], context: Context) -> None:
    """Trains what the runs start from, or waits for whoever is."""
    needed = {need.id: need for run in runs for need, _ in run.needs.values()}
    aside = Context(context.engine, context.store.pretrained, context.stop, threads=context.threads)
    # One at a time, as no memory was set aside. It is rare: the plan has jobs for them.
    for run in needed.values():
        while not train_cohort(study, [run], aside):
            if context.stop.wait(WAIT_SECONDS):
                raise Stopped


def _take_over(run: Run, own: Store, pretrained: Pretrained) -> None:
    """A needed run that is also one of the study's is not trained twice."""
    source, target = own.checkpoint_path(run.id), pretrained.checkpoint_path(run.id)
    if saved_step(source) > saved_step(target):
        with atomic_write(target) as file:
            file.write(source.read_bytes())


def _deliver(study: Study, finished: Finished, cohort_size: int, context: Context) -> None:
    run, outcome, last, state, weights = finished
    store, step = context.store, (outcome.reported_epoch or 0) * run.settings.steps_per_epoch
    if isinstance(store, Pretrained):
        if outcome.failed:
            log.warning(
                "%s diverged for seed %d; runs that start from it will fail.",
                run.game_name,
                run.seed,
            )
        save_tensors(store.weights_path(run.id), state, step)
        store.checkpoint_path(run.id).unlink(missing_ok=True)
        return
    if outcome.reported_epoch and weights:
        save_tensors(store.weights_path(run.id), weights, step)
    last.save(store.checkpoint_path(run.id))  # for a longer run to carry on from
    provenance = Provenance(
        version=__version__,
        torch=str(torch.__version__),
        device=context.engine.hardware,
        backend=context.engine.backend,
        cohort_size=cohort_size,
        training_seconds=round(last.journal.training_seconds, 2),
        evaluation_seconds=round(last.journal.evaluation_seconds, 2),
    )
    store.add(Record(**dict(study.design(run)), outcome=outcome, provenance=provenance))
