"""A user's game: the guide's, untrained, so that its messages share few prefixes."""

from collections.abc import Iterator
from functools import partial

from repro import locations
from repro.bench.case import STILL, Call, Case, Usual, copies, stepping
from repro.bench.usual.naming import UsualGame
from repro.ops.backend import Engine
from repro.train.cohort import Cohort
from repro.train.run import Run
from repro.train.source import load_game


def still_run() -> Run:
    game = load_game(locations.bundled("configs") / "naming.py", "Naming")
    return Run(game, game.settings.model_validate({"learning_rate": STILL}), 0)


def cases(engine: Engine) -> Iterator[Case]:
    run = still_run()
    s = run.settings
    length = sum((1 - 1 / s.alphabet) ** t for t in range(s.max_len))
    products = length * (8 * s.hidden + s.alphabet) + s.attributes * s.values
    flops = 6 * s.batch_size * s.hidden * products
    calls = partial(_step, run, engine), partial(_usual_step, run, engine)
    yield Case("naming step", length, flops, run, *calls)


def _step(run: Run, engine: Engine, size: int) -> Call:
    return stepping(Cohort(copies(run, size), engine))


def _usual_step(run: Run, engine: Engine) -> Usual:
    ours = Cohort([run], engine).game
    game = UsualGame(run.settings, ours.objects[0, : ours.seen])
    return Usual(game.step, game)
