"""Standard agents whose messages all reach max_len, as trained ones' do."""

from collections.abc import Iterator
from functools import partial

from repro.bench.case import Call, Case, Usual
from repro.bench.zipf.usual import UsualGame
from repro.games.protocol import Run
from repro.games.zipf.cohort import Cohort, make_cohort
from repro.games.zipf.settings import ZipfSettings
from repro.games.zipf.step import stepper_for
from repro.ops.backend import Engine
from repro.ops.speak import END

# So slow a rate keeps the lengths as they were set.
SMALL = ZipfSettings(
    speaker_hidden=100, listener_hidden=100, listener_embedding=10, learning_rate=1e-12
)
_LAZIMPAS = ZipfSettings(learning_rate=1e-12)
_NEVER = -30.0
_LARGEST_COHORT = 16


def cases(engine: Engine) -> Iterator[Case]:
    sizes = {"zipf step": SMALL}
    if engine.device.type == "cuda":  # a CPU takes seconds over a step of this size
        sizes["zipf step, hidden 250/600"] = _LAZIMPAS
    for name, s in sizes.items():
        speaking = (s.max_len - 1) * s.speaker_hidden * (4 * s.speaker_hidden + s.alphabet)
        listening = s.listener_hidden * (s.max_len * 4 * s.listener_hidden + s.n_inputs)
        flops = 6 * s.batch_size * (speaking + listening)
        ours, usual = partial(_step, s, engine), partial(_usual_step, s, engine)
        yield Case(name, s.max_len, flops, ours, usual, _LARGEST_COHORT)


def endless_cohort(s: ZipfSettings, engine: Engine, size: int) -> Cohort:
    cohort = make_cohort([Run("zipf", s, seed) for seed in range(size)], engine)
    cohort.layout.unpack(cohort.state.weights)["speaker.out.bias"][:, END] = _NEVER
    return cohort


def endless_usual_game(s: ZipfSettings, engine: Engine) -> UsualGame:
    game = UsualGame(s, endless_cohort(s, engine, 1).frequencies[0])
    game.speaker.out.bias.detach()[END] = _NEVER
    return game


def _step(s: ZipfSettings, engine: Engine, size: int) -> tuple[Call, int]:
    return partial(stepper_for(endless_cohort(s, engine, size)).take, 0, 1), size


def _usual_step(s: ZipfSettings, engine: Engine) -> Usual:
    game = endless_usual_game(s, engine)
    return Usual(game.step, game)
