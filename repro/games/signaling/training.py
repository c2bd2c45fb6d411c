"""A cohort's epochs: each is evaluated, and a run is reported at its best."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repro.games.epochs import EpochTraining, Review
from repro.games.signaling import adversary
from repro.games.signaling.cohort import Cohort, SignalingRun
from repro.games.signaling.evaluation import Metrics, evaluate
from repro.games.signaling.objective import StepLog
from repro.games.signaling.step import stepper_for
from repro.language.export import labelled, language_csv
from repro.ops.speak import END


class CohortTraining(EpochTraining):
    columns = (*Metrics._fields, *(f"train_{name}" for name in StepLog._fields))
    kept = ("weights", "moments")

    def __init__(self, cohort: Cohort, checkpoints: Sequence[Path]) -> None:
        state, epochs = cohort.state._asdict(), cohort.settings.epochs
        super().__init__(cohort, stepper_for(cohort), state, epochs, checkpoints)
        self.cohort = cohort

    def review(self, runs: slice, epoch: int) -> Review:
        cohort = self.cohort[runs]
        metrics, categories, _, p_distractor = evaluate(cohort, epoch)
        decay = cohort.settings.adversarial_decay
        adversary.update_tallies(cohort.state.tallies, categories, p_distractor, decay)
        best_ce = self.journal.epochs[runs, :, self.columns.index("ce")].nan_to_num(-1).amax(1)
        return Review(metrics, is_reported=metrics.ce > best_ce)

    def messages(self, run: SignalingRun, index: int, epoch: int) -> str:
        _, categories, symbols, _ = evaluate(self.cohort[index : index + 1], epoch)
        world = run.settings.source.world
        meanings = [world.meanings[category] for category in categories[0, :, 0].tolist()]
        messages = ([s for s in row if s != END] for row in symbols[0].tolist())
        return language_csv(messages, labelled(world.attributes, meanings))

    def at_best_epoch(self, run: int) -> Cohort:
        alone = slice(run, run + 1)
        cohort = self.cohort[alone]
        best = {name: tensor[alone] for name, tensor in self.reported.items()}
        return replace(cohort, state=cohort.state._replace(**best))
