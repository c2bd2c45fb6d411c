"""A cohort's training: epochs, evaluation, the best epoch so far, and checkpoints."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from repro.games.checkpoints import load_into, save_tensors, saved_step
from repro.games.loop import wait_for
from repro.games.signaling import adversary
from repro.games.signaling.cohort import Cohort
from repro.games.signaling.evaluation import Metrics, evaluate
from repro.games.signaling.objective import StepLog
from repro.games.signaling.step import Stepper
from repro.ops.native import check_faults

FIRST_LOSSES = 20
EPOCH_COLUMNS = (*Metrics._fields, *(f"train_{name}" for name in StepLog._fields))


class Journal(NamedTuple):
    """What training has shown so far. NaN marks what is yet to come, or came after divergence."""

    first_losses: Tensor  # [R, 20]
    epochs: Tensor  # [R, epochs, columns]
    best_epoch: Tensor  # [R] counted from 0; -1 before the first
    best_weights: Tensor
    best_moments: Tensor
    failed: Tensor  # [R]
    seconds: Tensor  # [R, 2] spent on steps, and on evaluation


class CohortTraining:
    def __init__(self, cohort: Cohort, checkpoints: Sequence[Path]) -> None:
        settings, device, R = cohort.settings, cohort.engine.device, len(cohort)
        self.cohort, self._checkpoints, self._stepper = cohort, checkpoints, Stepper(cohort)
        first_losses = min(FIRST_LOSSES, settings.total_steps)
        self.journal = Journal(
            first_losses=torch.full((R, first_losses), math.nan, device=device),
            epochs=torch.full((R, settings.epochs, len(EPOCH_COLUMNS)), math.nan, device=device),
            best_epoch=torch.full((R,), -1, device=device),
            best_weights=cohort.state.weights.clone(),
            best_moments=cohort.state.moments.clone(),
            failed=torch.zeros(R, dtype=torch.bool, device=device),
            seconds=torch.zeros(R, 2, dtype=torch.float64),
        )
        (self.step,) = {saved_step(path) for path in checkpoints}
        self.total_steps = settings.total_steps
        for run, path in enumerate(checkpoints if self.step else []):
            load_into(path, self._tensors_of(run))

    def advance(self, at_most: int) -> None:
        started = time.monotonic()
        per_epoch = self.cohort.settings.steps_per_epoch
        epoch, done = divmod(self.step, per_epoch)
        steps = min(at_most, per_epoch - done)
        self._stepper.take(self.step, steps)
        self.step += steps
        wait_for(self.cohort.engine.device)
        stepped = time.monotonic()
        if done + steps == per_epoch:
            self._end_epoch(epoch)
        self.journal.seconds.add_(torch.tensor([stepped - started, time.monotonic() - stepped]))

    def save(self) -> None:
        for run, path in enumerate(self._checkpoints):
            save_tensors(path, self._tensors_of(run), self.step)

    def at_best_epoch(self, run: int) -> Cohort:
        alone = slice(run, run + 1)
        cohort = self.cohort[alone]
        best = cohort.state._replace(
            weights=self.journal.best_weights[alone], moments=self.journal.best_moments[alone]
        )
        return replace(cohort, state=best)

    def _tensors_of(self, run: int) -> dict[str, Tensor]:
        whole = self.cohort.state._asdict() | self.journal._asdict() | {"log": self._stepper.log}
        return {name: tensor[run] for name, tensor in whole.items()}

    def _end_epoch(self, epoch: int) -> None:
        for runs in self.cohort.batches():
            journal = Journal(*(tensor[runs] for tensor in self.journal))
            _review(self.cohort[runs], journal, self._stepper.log[runs], epoch)
        if self.cohort.engine.backend == "native":
            check_faults(self.cohort.engine.device)
        if self.journal.failed.all():
            self.step = self.total_steps


def _review(cohort: Cohort, journal: Journal, log: Tensor, epoch: int) -> None:
    state = cohort.state
    unfilled = journal.first_losses[:, epoch * log.shape[1] :][:, : log.shape[1]]
    unfilled.copy_(log[:, : unfilled.shape[1], 0])

    metrics, categories, _, p_distractor = evaluate(cohort, epoch)
    decay = cohort.settings.adversarial_decay
    adversary.update_tallies(state.tallies, categories, p_distractor, decay)
    journal.failed.logical_or_(~(state.weights.isfinite().all(1) & metrics.ce.isfinite()))

    best_ce = journal.epochs[..., EPOCH_COLUMNS.index("ce")].nan_to_num(-1).amax(1)
    improved = (metrics.ce > best_ce) & ~journal.failed
    journal.best_epoch[improved] = epoch
    journal.best_weights[improved] = state.weights[improved]
    journal.best_moments[improved] = state.moments[improved]
    row = torch.cat([torch.stack(metrics, dim=1), log.mean(1)], dim=1)
    journal.epochs[:, epoch] = row.masked_fill(journal.failed[:, None], math.nan)
