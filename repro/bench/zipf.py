"""Standard agents whose messages all reach max_len, as trained ones' do."""

from collections.abc import Iterator
from functools import partial

from repro.bench.case import STILL, Call, Case, Usual, copies, stepping
from repro.bench.usual.zipf import UsualGame
from repro.games.zipf.game import Zipf
from repro.games.zipf.settings import ZipfSettings
from repro.ops.backend import Engine
from repro.ops.send import END
from repro.train.cohort import Cohort
from repro.train.run import Run

_LAZIMPAS = ZipfSettings(learning_rate=STILL, precision="bfloat16")
SMALL = _LAZIMPAS.model_copy(
    update={"speaker_hidden": 100, "listener_hidden": 100, "listener_embedding": 10}
)
_NEVER = -30.0


def cases(engine: Engine) -> Iterator[Case]:
    yield step_case("zipf step", SMALL, engine)
    if engine.device.type == "cuda":  # a CPU takes seconds over the usual step of this size
        yield step_case("zipf step, hidden 250/600", _LAZIMPAS, engine)


def step_case(name: str, s: ZipfSettings, engine: Engine) -> Case:
    speaking = (s.max_len - 1) * s.speaker_hidden * (4 * s.speaker_hidden + s.alphabet)
    listening = s.listener_hidden * (s.max_len * 4 * s.listener_hidden + s.n_inputs)
    ours, usual = partial(_step, s, engine), partial(_usual_step, s, engine)
    return Case(
        name, s.max_len, 6 * s.batch_size * (speaking + listening), Run(Zipf, s, 0), ours, usual
    )


def endless_cohort(s: ZipfSettings, engine: Engine, size: int) -> Cohort:
    cohort = Cohort(copies(Run(Zipf, s, 0), size), engine)
    speaker = cohort.game.speaker
    speaker.layout.unpack(speaker.flat.detach())["out.bias"][:, END] = _NEVER
    return cohort


def endless_usual_game(s: ZipfSettings, engine: Engine) -> UsualGame:
    game = UsualGame(s, endless_cohort(s, engine, 1).game.frequencies[0].float())
    game.speaker.out.bias.detach()[END] = _NEVER
    return game


def _step(s: ZipfSettings, engine: Engine, size: int) -> Call:
    return stepping(endless_cohort(s, engine, size))


def _usual_step(s: ZipfSettings, engine: Engine) -> Usual:
    game = endless_usual_game(s, engine)
    return Usual(game.step, game)
