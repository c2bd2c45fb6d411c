"""A cohort's training in epochs: its history, each run's reported epoch, and checkpoints."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from repro.files import write_text
from repro.games.checkpoints import load_into, save_tensors
from repro.games.loop import drive, wait_for
from repro.games.protocol import Finished, Run, Stopped, Workshop
from repro.games.stepping import Runs, Stepper, batches
from repro.ops.native import check_faults
from repro.records.checkpoint import saved_step
from repro.records.record import Outcome

FIRST_LOSSES = 20


class Journal(NamedTuple):
    """What training has shown so far. NaN marks what is yet to come, or came after a run ended."""

    first_losses: Tensor  # [R, 20]
    epochs: Tensor  # [R, epochs, columns]
    reported_epoch: Tensor  # [R] counted from 0; -1 before the first
    failed: Tensor  # [R]
    ended: Tensor  # [R] failed, or stopped early
    seconds: Tensor  # [R, 2] spent on steps, and on evaluation


class Review(NamedTuple):
    """A game's judgement of some runs after an epoch."""

    metrics: Sequence[Tensor]  # [R] each; the first is defined unless the run has diverged
    is_reported: Tensor | bool  # [R] whether this epoch replaces the one to report
    is_last: Tensor | bool = False


class EpochTraining(ABC):
    """`state` is all that steps and reviews change, and has the `weights`.

    The parts of it that are `kept` are copied into `reported` at each run's reported epoch.
    """

    columns: Sequence[str]  # the review's metrics, then the stepper's log
    kept: Sequence[str] = ("weights",)

    def __init__(
        self,
        cohort: Runs,
        stepper: Stepper,
        state: Mapping[str, Tensor],
        epochs: int,
        checkpoints: Sequence[Path],
    ) -> None:
        device, R = cohort.engine.device, len(cohort)
        self._runs, self._stepper, self._state = cohort, stepper, state
        self._checkpoints = checkpoints
        self._audience: tuple[Sequence[Run[Any]], Workshop] | None = None
        self.steps_per_epoch = stepper.log.shape[1]
        self.total_steps = epochs * self.steps_per_epoch
        first_losses = min(FIRST_LOSSES, self.total_steps)
        self.journal = Journal(
            first_losses=torch.full((R, first_losses), math.nan, device=device),
            epochs=torch.full((R, epochs, len(self.columns)), math.nan, device=device),
            reported_epoch=torch.full((R,), -1, device=device),
            failed=torch.zeros(R, dtype=torch.bool, device=device),
            ended=torch.zeros(R, dtype=torch.bool, device=device),
            seconds=torch.zeros(R, 2, dtype=torch.float64),
        )
        self.reported = {name: state[name].clone() for name in self.kept}
        (self.step,) = {saved_step(path) for path in checkpoints}
        for run, path in enumerate(checkpoints if self.step else []):
            load_into(path, self._tensors_of(run))

    @abstractmethod
    def review(self, runs: slice, epoch: int) -> Review: ...

    @abstractmethod
    def messages(self, run: Run[Any], index: int, epoch: int) -> str:
        """What the run at `index` said in the review of the epoch just ended, as our CSV."""

    def complete(
        self, runs: Sequence[Run[Any]], workshop: Workshop, conclude: Callable[[int], Outcome]
    ) -> list[Finished]:
        """Trains to the end. `conclude` then measures one run, and saves its weights."""
        if workshop.on_epoch or workshop.messages_every:
            self._audience = runs, workshop
        drive(self, workshop)
        finished = []
        for run, (stepping, evaluating) in enumerate(self.journal.seconds.tolist()):
            if workshop.stop.is_set():
                self.save()
                raise Stopped
            started, outcome = time.monotonic(), conclude(run)
            finished.append(Finished(outcome, stepping, evaluating + time.monotonic() - started))
        return finished

    def advance(self, at_most: int) -> None:
        started = time.monotonic()
        epoch, done = divmod(self.step, self.steps_per_epoch)
        steps = min(at_most, self.steps_per_epoch - done)
        self._stepper.take(self.step, steps)
        self.step += steps
        wait_for(self._runs.engine.device)
        stepped = time.monotonic()
        if done + steps == self.steps_per_epoch:
            self._end_epoch(epoch)
        self.journal.seconds.add_(torch.tensor([stepped - started, time.monotonic() - stepped]))

    def save(self) -> None:
        for run, path in enumerate(self._checkpoints):
            save_tensors(path, self._tensors_of(run), self.step)

    def outcome(self, run: int) -> Outcome:
        """Without a lexicon, and with only the metrics that every epoch has."""
        table = self.journal.epochs[run].cpu().numpy()
        table = table[np.isfinite(table[:, 0])]
        epochs = {name: plain(column) for name, column in zip(self.columns, table.T, strict=True)}
        epoch = int(self.journal.reported_epoch[run])
        return Outcome(
            failed=bool(self.journal.failed[run]),
            first_losses=plain(self.journal.first_losses[run].cpu().numpy()),
            epochs=epochs,
            reported_epoch=epoch + 1 if epoch >= 0 else None,
            metrics={name: values[epoch] for name, values in epochs.items() if epoch >= 0},
            lexicon=None,
        )

    def _tensors_of(self, run: int) -> dict[str, Tensor]:
        reported = {f"reported_{name}": tensor for name, tensor in self.reported.items()}
        whole = {**self._state, **self.journal._asdict(), **reported, "log": self._stepper.log}
        return {name: tensor[run] for name, tensor in whole.items()}

    def _end_epoch(self, epoch: int) -> None:
        for runs in batches(self._runs):
            self._note(runs, epoch, self.review(runs, epoch))
        if self._runs.engine.backend == "native":
            check_faults(self._runs.engine.device)
        if self._audience:
            self._publish(*self._audience, epoch)
        if self.journal.ended.all():
            self.step = self.total_steps

    def _publish(self, runs: Sequence[Run[Any]], workshop: Workshop, epoch: int) -> None:
        rows, number = self.journal.epochs[:, epoch].tolist(), epoch + 1
        for index, (run, row) in enumerate(zip(runs, rows, strict=True)):
            if not math.isfinite(row[0]):
                continue
            if workshop.on_epoch:
                workshop.on_epoch(run, number, dict(zip(self.columns, row, strict=True)))
            if workshop.messages_every and number % workshop.messages_every == 0:
                path = workshop.store.messages_path(run.id, number)
                write_text(path, self.messages(run, index, epoch))

    def _note(self, runs: slice, epoch: int, review: Review) -> None:
        journal, log = Journal(*(tensor[runs] for tensor in self.journal)), self._stepper.log[runs]
        unfilled = journal.first_losses[:, epoch * log.shape[1] :][:, : log.shape[1]]
        unfilled.copy_(log[:, : unfilled.shape[1], 0].masked_fill(journal.ended[:, None], math.nan))

        finite = self._state["weights"][runs].isfinite().all(1) & review.metrics[0].isfinite()
        journal.failed.logical_or_(~finite & ~journal.ended)
        journal.ended.logical_or_(~finite)
        row = torch.cat([torch.stack([*review.metrics], dim=1), log.mean(1)], dim=1)
        journal.epochs[:, epoch] = row.masked_fill(journal.ended[:, None], math.nan)

        replaced = ~journal.ended & review.is_reported
        journal.reported_epoch[replaced] = epoch
        for name, tensor in self.reported.items():
            tensor[runs][replaced] = self._state[name][runs][replaced]
        journal.ended.bitwise_or_(review.is_last)


def plain(values: Iterable[float]) -> list[float | None]:
    """Each number as the shortest decimal that identifies it as a float32."""
    return [float(str(np.float32(value))) if math.isfinite(value) else None for value in values]
