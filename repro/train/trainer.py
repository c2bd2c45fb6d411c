"""Trains a cohort to its end, in short stretches, so that it can report, save and stop."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from repro.errors import ReproError
from repro.files import write_text
from repro.ops import tapes
from repro.ops.backend import Engine, wait_for
from repro.ops.native import check_faults, kernel_threads
from repro.records.record import Outcome
from repro.records.status import note_progress
from repro.records.store import Store
from repro.stopping import Stopped, heed_stop, stoppable
from repro.train.assembly import named_weights
from repro.train.cohort import Cohort, Snapshot
from repro.train.game import Evaluation
from repro.train.journal import FIRST_LOSSES, Checkpoint, load_tensors, plain
from repro.train.language import messages_csv, structure_scores
from repro.train.outcome import outcome_of
from repro.train.pace import Pace
from repro.train.run import Run

SAVE_SECONDS = 30.0
_PROGRESS_SECONDS = 1.0

OnEpoch = Callable[[Run, int, Mapping[str, float]], None]  # the epoch counts from 1


class Every(NamedTuple):
    """The epochs between those whose messages, or scores, are kept."""

    messages: int | None = None
    scores: int | None = None


@dataclass(frozen=True)
class Context:
    """Where a cohort trains, and who hears of it."""

    engine: Engine
    store: Store
    stop: threading.Event = field(default_factory=threading.Event)
    on_steps: Callable[[int], None] = lambda steps: None  # added up over the runs
    on_epoch: OnEpoch | None = None
    every: Every = field(default_factory=Every)
    threads: Callable[[], int] = lambda: 1  # how many its kernels may use just now


class Finished(NamedTuple):
    run: Run
    outcome: Outcome
    last: Checkpoint
    state: Snapshot  # the whole game's, at the reported epoch if there is one
    weights: Snapshot  # its agents', by name


def train(runs: Sequence[Run], context: Context) -> Iterator[Finished]:
    """From their checkpoints, which must all be at one step. A run leaves as soon as it ends."""
    saved = {run: Checkpoint.load(context.store.checkpoint_path(run.id)) for run in runs}
    try:
        while saved:
            for run in [run for run in saved if saved[run].journal.ended]:
                try:
                    with stoppable(context.stop):
                        finished = _conclude(run, saved[run], context)
                except Stopped:
                    _save(saved, context.store)
                    raise
                del saved[run]
                yield finished
            if saved:
                _Training(saved, context).until_a_run_ends()
    finally:
        tapes.release()


def _restored(saved: Mapping[Run, Checkpoint], context: Context, reported: bool = False) -> Cohort:
    cohort, pretrained = Cohort(list(saved), context.engine), context.store.pretrained
    cohort.inherit(lambda needed: load_tensors(pretrained.weights_path(needed.id)))
    for index, (run, checkpoint) in enumerate(saved.items()):
        try:
            cohort.restore_game(index, (reported and checkpoint.reported) or checkpoint.game)
            cohort.restore_trainer(index, checkpoint.trainer, checkpoint.journal.logged)
        except ValueError as error:
            path = context.store.checkpoint_path(run.id)
            raise ReproError(
                f"{path} is damaged ({error}); delete it to redo its training"
            ) from error
    cohort.prepare()
    return cohort


def _save(saved: Mapping[Run, Checkpoint], store: Store) -> None:
    for run, checkpoint in saved.items():
        checkpoint.save(store.checkpoint_path(run.id))


def _conclude(run: Run, checkpoint: Checkpoint, context: Context) -> Finished:
    heed_stop()
    started, journal = time.monotonic(), checkpoint.journal
    alone = _restored({run: checkpoint}, context, reported=True)
    state, weights = alone.game_state(0, whole=True), named_weights(alone.game, 0)
    outcome = outcome_of(alone, journal)
    journal.evaluation_seconds += time.monotonic() - started
    return Finished(run, outcome, checkpoint, state, weights)


class _Training:
    """Brings `saved` up to date whenever it saves or returns."""

    def __init__(self, saved: Mapping[Run, Checkpoint], context: Context) -> None:
        self._saved, self._context = saved, context
        self._cohort = _restored(saved, context)
        self._journals = [checkpoint.journal for checkpoint in saved.values()]
        (self._step,) = {checkpoint.step for checkpoint in saved.values()}
        self._settings, self._noted_at = self._cohort.runs[0].settings, -math.inf

    def until_a_run_ends(self) -> None:
        context, pace, saved_at = self._context, Pace(), time.monotonic()
        is_threaded = self._cohort.engine.native_cpu
        # A GPU would idle through a cohort's hundreds of fsyncs.
        with ThreadPoolExecutor(1) as writer:
            saving = writer.submit(_save, {}, context.store)
            while not any(journal.ended for journal in self._journals):
                stopping = context.stop.is_set()
                if stopping or time.monotonic() - saved_at > SAVE_SECONDS:
                    saving.result()
                    self._take_stock()
                    copies = {run: own.on_host() for run, own in self._saved.items()}
                    saving, saved_at = writer.submit(_save, copies, context.store), time.monotonic()
                if stopping or saving.done():
                    saving.result()
                if stopping:
                    raise Stopped
                threads = pace.threads(context.threads())
                with kernel_threads(threads) if is_threaded else nullcontext():
                    self._advance(pace, threads)
            saving.result()
        self._take_stock()

    def _advance(self, pace: Pace, threads: int) -> None:
        """The result does not depend on how the steps are divided."""
        cohort, each_epoch = self._cohort, self._settings.steps_per_epoch
        is_early = self._step < FIRST_LOSSES
        steps = 1 if is_early else min(pace.stretch, each_epoch - self._step % each_epoch)
        started = time.monotonic()
        cohort.take_steps(self._step, steps)
        wait_for(cohort.engine.device)
        stepped = time.monotonic()
        pace.note(steps, threads, stepped - started)
        self._step += steps
        if is_early and cohort.last_loss is not None:
            for journal, loss in zip(self._journals, _means(cohort.last_loss), strict=True):
                journal.first_losses.append(plain(loss))
        if self._step % each_epoch == 0:
            self._end_epoch(self._step // each_epoch)
        for journal in self._journals:
            journal.training_seconds += stepped - started
            journal.evaluation_seconds += time.monotonic() - stepped
        self._context.on_steps(steps * len(cohort.runs))

    def _end_epoch(self, number: int) -> None:
        cohort, each_epoch = self._cohort, self._settings.steps_per_epoch
        evaluation, best = cohort.evaluate(number - 1), cohort.game.best
        if cohort.engine.backend == "native":
            check_faults(cohort.engine.device)
        columns = {name: _means(values) for name, values in evaluation.metrics.items()}
        for name, total in cohort.totals.items():
            columns[f"train_{name}"] = _means(total / each_epoch)
            total.zero_()
        sums = [_means(descent.weights) for descent in cohort.descents.values()]
        sums += [columns[best]] if best else []
        stops = [False] * len(cohort.runs) if evaluation.stop is None else evaluation.stop.tolist()
        for index, (run, checkpoint) in enumerate(self._saved.items()):
            journal = checkpoint.journal
            journal.failed = not all(math.isfinite(column[index]) for column in sums)
            journal.stopped = bool(stops[index])
            journal.ended = journal.failed or journal.stopped or number == run.epochs
            if journal.ended:
                self._context.on_steps(run.steps - self._step)
            if not journal.failed:
                row = {name: column[index] for name, column in columns.items()}
                if journal.note_epoch(number, row, best):
                    checkpoint.reported = cohort.game_state(index)
                self._publish(run, index, number, row, evaluation)
        if columns and time.monotonic() - self._noted_at > _PROGRESS_SECONDS:
            self._noted_at, main = time.monotonic(), best or next(iter(columns))
            for run, value in zip(self._saved, columns[main], strict=True):
                latest = f"epoch {number} of {run.epochs}, {main} {value:.3f}"
                note_progress(self._context.store, run.id, latest)

    def _publish(
        self, run: Run, index: int, number: int, row: Mapping[str, float], evaluation: Evaluation
    ) -> None:
        context = self._context
        if context.on_epoch:
            context.on_epoch(run, number, row)
        has_messages, has_scores = (gap and number % gap == 0 for gap in context.every)
        for name, score in structure_scores(evaluation, index).items() if has_scores else ():
            self._saved[run].journal.scores.setdefault(name, {})[number] = score
        if has_messages and (text := messages_csv(evaluation, index)):
            write_text(context.store.messages_path(run.id, number), text)

    def _take_stock(self) -> None:
        for index, checkpoint in enumerate(self._saved.values()):
            checkpoint.step, checkpoint.journal.logged = self._step, list(self._cohort.totals)
            checkpoint.game = self._cohort.game_state(index)
            checkpoint.trainer = self._cohort.trainer_state(index)


def _means(values: Tensor) -> list[float]:
    """For each run. A mean of nothing is NaN."""
    rows = values.detach().reshape(len(values), values[0].numel())
    return rows.to(torch.float64).mean(1).tolist()
