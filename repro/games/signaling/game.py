"""The signaling game, as a study sees it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path

from repro.data.pictures import Collected, cached_pictures
from repro.data.split import require_possible
from repro.games.checkpoints import save_tensors
from repro.games.protocol import Finished, Game, Preparation, Workshop
from repro.games.signaling.adversary import EVALUATION_BATCH
from repro.games.signaling.agents import AGENTS, agents_layout
from repro.games.signaling.cohort import Cohort, EncoderState, SignalingRun, make_cohort
from repro.games.signaling.encoders import encoder_for
from repro.games.signaling.objective import Choices
from repro.games.signaling.outcome import outcome_of
from repro.games.signaling.pretraining import pretrained_encoder, recipes_for
from repro.games.signaling.selfcheck import check_step
from repro.games.signaling.settings import SignalingSettings
from repro.games.signaling.step import stepper_for
from repro.games.signaling.training import CohortTraining
from repro.ops.backend import Engine
from repro.records.record import Outcome
from repro.records.store import Store

# These are values in tensors, or spent before the game starts, so they may differ in a cohort.
_PER_RUN = {
    *Choices._fields,
    *("adversarial", "entropy", "pretraining"),
    *("classifier_steps", "autoencoder_steps", "pretraining_rate"),
}


class SignalingGame(Game[SignalingSettings]):
    settings_type = SignalingSettings

    def resolve(
        self, cells: Sequence[SignalingSettings], folder_of: Callable[[str], Path]
    ) -> list[SignalingSettings]:
        found = {}
        for written in dict.fromkeys(cell.pictures for cell in cells if cell.pictures):
            path = (folder_of("pictures") / Path(written).expanduser()).resolve()
            name = f"{path.name}@{Collected.read(path).name}"
            found[written] = {"pictures": name, "pictures_path": str(path)}
        cells = [cell.model_copy(update=found.get(cell.pictures)) for cell in cells]
        for source, rule, side in {(c.source, c.split, c.resolution) for c in cells if c.pictures}:
            require_possible(source.world, rule)
            cached_pictures(source, side)  # which names the files that cannot be read
        return cells

    def shape(self, settings: SignalingSettings) -> Hashable:
        return tuple(settings.model_dump(exclude=_PER_RUN).values())

    def steps(self, settings: SignalingSettings) -> int:
        return settings.total_steps

    def memory(self, settings: SignalingSettings) -> tuple[int, int]:
        s, sizes = settings, settings.source.world.sizes
        pictures, seen = sum(sizes), 2 + s.distractors + (s.kl_weight > 0)
        tallies = 10 * len(sizes) ** 2 * (2 + s.evaluation_episodes // EVALUATION_BATCH)
        encoding = seen * s.batch_size * encoder_for(s).activation_bytes()
        stored = 4 * 2 * pictures * s.hidden if s.frozen else 0
        lstms = 4 * s.batch_size * (s.max_len + 1) * (24 * s.hidden + 4 * s.alphabet)
        evaluation = 4 * s.evaluation_episodes * (10 * s.hidden + 12 * s.max_len)
        split_and_weights = 48 * len(sizes) * max(sizes) + 4 * 8 * agents_layout(s).size
        shared = 2 * pictures * 3 * s.resolution**2
        each = (
            lstms + evaluation + split_and_weights + tallies + 12 * seen * s.batch_size * s.hidden
        )
        # A frozen encoder runs only before the game, and for one run at a time.
        return (shared + encoding, each + stored) if s.frozen else (shared, each + encoding)

    def fills_a_gpu(self, settings: SignalingSettings) -> bool:
        return settings.encoder == "paper" and not settings.frozen

    def check(self, engine: Engine) -> None:
        check_step(engine)

    def time_step(self, runs: Sequence[SignalingRun], engine: Engine) -> float:
        return stepper_for(make_cohort(runs, engine)).seconds_a_step()

    def preparations(self, run: SignalingRun, store: Store) -> list[Preparation]:
        return [
            Preparation(recipe.id, recipe.steps, partial(pretrained_encoder, recipe))
            for recipe in recipes_for(run)
            if not store.encoder_path(recipe.id).exists()
        ]

    def train(self, runs: Sequence[SignalingRun], workshop: Workshop) -> list[Finished]:
        engine, store = workshop.engine, workshop.store
        recipes = [recipes_for(run) for run in runs]
        pairs = list(dict.fromkeys(map(tuple, recipes)))
        pair_of = [pairs.index(tuple(pair)) for pair in recipes]
        pretrained = [[pretrained_encoder(recipe, workshop) for recipe in pair] for pair in pairs]
        cohort = make_cohort(runs, engine, pretrained, pair_of)
        training = CohortTraining(cohort, [store.checkpoint_path(run.id) for run in runs])

        def conclude(index: int) -> Outcome:
            run = runs[index]
            outcome = outcome_of(training, index)
            if outcome.reported_epoch is not None:
                step = outcome.reported_epoch * run.settings.steps_per_epoch
                best = training.at_best_epoch(index)
                _save_agents(store.weights_path(run.id), best, pretrained[pair_of[index]], step)
            return outcome

        return training.complete(runs, workshop, conclude)


def _save_agents(path: Path, run: Cohort, pretrained: Sequence[EncoderState], step: int) -> None:
    """Both agents whole, by name, with their encoders even if those were frozen."""
    tensors = {name: w[0] for name, w in run.layout.unpack(run.state.weights).items()}
    for index, agent in enumerate(AGENTS):
        tensors[f"{agent}.encoder.moments"] = run.state.moments[0, index]
        if run.settings.frozen:
            encoder = run.encoder.layout.unpack(pretrained[index].weights[None])
            tensors |= {f"{agent}.encoder.{name}": w[0] for name, w in encoder.items()}
    save_tensors(path, tensors, step)
