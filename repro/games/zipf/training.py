"""A cohort's epochs: each decodes every input greedily, and a run is reported at its last."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from repro.games.epochs import EpochTraining, Review
from repro.games.lstm import hear
from repro.games.weights import Weights, linear, under
from repro.games.zipf.agents import name
from repro.games.zipf.cohort import Cohort, ZipfRun
from repro.games.zipf.objective import StepLog
from repro.games.zipf.step import stepper_for
from repro.games.zipf.untrained import code_of
from repro.language.codes import frequencies
from repro.language.export import language_csv
from repro.ops.native import Backend
from repro.ops.speak import Speech


def greedy_code(cohort: Cohort, weights: Weights) -> Speech:
    """Each input's message, in order of rank."""
    s = cohort.settings
    inputs = torch.arange(s.n_inputs, device=cohort.engine.device).expand(len(cohort), -1)
    return name(under("speaker", weights), inputs, s.max_len, cohort.engine.backend)


def understood(weights: Weights, symbols: Tensor, lengths: Tensor, backend: Backend) -> Tensor:
    """[R, N] whether the Listener takes message i for input i."""
    listener = under("listener", weights)
    guesses = linear(listener, "out", hear(listener, symbols, lengths, backend)).argmax(2)
    return guesses == torch.arange(guesses.shape[1], device=guesses.device)


class CohortTraining(EpochTraining):
    columns = (
        *("accuracy", "weighted_accuracy", "l_type", "l_token"),
        *(f"train_{name}" for name in StepLog._fields),
    )

    def __init__(self, cohort: Cohort, checkpoints: Sequence[Path]) -> None:
        state, epochs = cohort.state._asdict(), cohort.settings.epochs
        super().__init__(cohort, stepper_for(cohort), state, epochs, checkpoints)
        self.cohort = cohort

    def review(self, runs: slice, epoch: int) -> Review:
        cohort = self.cohort[runs]
        weights = cohort.layout.unpack(cohort.state.weights)
        symbols, lengths, *_ = greedy_code(cohort, weights)
        correct = understood(weights, symbols, lengths, cohort.engine.backend)
        metrics = [
            mean.float()
            for x in (correct.double(), lengths.double())
            for mean in (x.mean(1), (x * cohort.frequencies).sum(1))
        ]
        enough = cohort.settings.stop_accuracy * cohort.settings.n_inputs
        return Review(metrics, is_reported=True, is_last=correct.sum(1).double() > enough)

    def messages(self, run: ZipfRun, index: int, epoch: int) -> str:
        cohort, s = self.cohort[index : index + 1], run.settings
        code = code_of(greedy_code(cohort, cohort.layout.unpack(cohort.state.weights)))
        return language_csv(code, {}, frequencies(s.n_inputs, s.distribution))
