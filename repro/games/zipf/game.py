"""The Zipf game, as a study sees it."""

from collections.abc import Hashable, Sequence

from repro.games.checkpoints import save_tensors
from repro.games.protocol import Finished, Game, Preparation, Run, Workshop
from repro.games.zipf.agents import agents_layout
from repro.games.zipf.cohort import ZipfRun, make_cohort
from repro.games.zipf.outcome import outcome_of
from repro.games.zipf.selfcheck import check_step
from repro.games.zipf.settings import ZipfSettings
from repro.games.zipf.step import stepper_for
from repro.games.zipf.training import CohortTraining
from repro.ops.backend import Engine
from repro.records.record import Outcome
from repro.records.store import Store

# These are values in tensors, or only the report's, so they may differ in a cohort.
_PER_RUN = {
    *("agents", "distribution", "alpha", "lazy_alpha", "lazy_power"),
    *("learning_rate", "speaker_entropy", "listener_entropy", "success_accuracy"),
}
_TIMED_CPU_BATCH = 256  # time grows in proportion, and the papers' batches take seconds a step


class ZipfGame(Game[ZipfSettings]):
    settings_type = ZipfSettings

    def shape(self, settings: ZipfSettings) -> Hashable:
        return settings.impatient, *settings.model_dump(exclude=_PER_RUN).values()

    def steps(self, settings: ZipfSettings) -> int:
        return settings.total_steps

    def memory(self, settings: ZipfSettings) -> tuple[int, int]:
        s, messages = settings, max(settings.batch_size, settings.n_inputs)
        step = 11 * s.speaker_hidden + 14 * s.listener_hidden + 3 * s.alphabet
        floats = messages * ((s.max_len + 1) * step + 6 * s.n_inputs) + 8 * agents_layout(s).size
        return 0, 4 * floats

    def fills_a_gpu(self, settings: ZipfSettings) -> bool:
        return False  # the weights' gradients take as few blocks at any batch size

    def check(self, engine: Engine) -> None:
        check_step(engine)

    def time_step(self, runs: Sequence[ZipfRun], engine: Engine) -> float:
        batch = timed = runs[0].settings.batch_size
        if engine.device.type == "cpu":
            timed = min(batch, _TIMED_CPU_BATCH)
        smaller = runs[0].settings.model_copy(update={"batch_size": timed})
        cohort = make_cohort([Run(run.game, smaller, run.seed) for run in runs], engine)
        return stepper_for(cohort).seconds_a_step() * batch / timed

    def preparations(self, run: ZipfRun, store: Store) -> list[Preparation]:
        return []

    def train(self, runs: Sequence[ZipfRun], workshop: Workshop) -> list[Finished]:
        cohort, store = make_cohort(runs, workshop.engine), workshop.store
        training = CohortTraining(cohort, [store.checkpoint_path(run.id) for run in runs])

        def conclude(index: int) -> Outcome:
            run = runs[index]
            outcome = outcome_of(training, index, run.settings)
            if outcome.reported_epoch is not None:
                weights = cohort.layout.unpack(training.reported["weights"])
                step = outcome.reported_epoch * run.settings.steps_per_epoch
                agents = {name: weight[index] for name, weight in weights.items()}
                save_tensors(store.weights_path(run.id), agents, step)
            return outcome

        return training.complete(runs, workshop, conclude)
