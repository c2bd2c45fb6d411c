"""Each set-up of the objects game: its step and its whole command, beside the usual code."""

import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from repro.agents.drop_in import FusedEncoder, FusedSender
from repro.bench.case import STILL, Call, Case, Usual, copies, stepping
from repro.bench.suite import Ours, Suite, compare, device_name
from repro.bench.timing import Crew, timer
from repro.bench.usual.objects import usual_game
from repro.errors import InputError, ReproError
from repro.ops.backend import Engine
from repro.ops.send import lengths_of
from repro.study.cohorts import core_count
from repro.study.grid import load_study
from repro.train.cohort import Cohort
from repro.train.run import Run

log = logging.getLogger(__name__)

SEEDS = 8
SIZES: dict[str, dict[str, Any]] = {
    "small": {"epochs": 30},
    "large": {"hidden": 500, "alphabet": 100, "max_len": 8, "epochs": 4, "steps_per_epoch": 25},
}
_WORLDS = {"small": {}, "large": {"attributes": 4}}
_VECTORS = {"small": (1800, 64), "large": (100_000, 512)}
SETUPS: dict[str, dict[str, Any]] = {
    "lstm": {},
    "gru": {"cell": "gru"},
    "rnn": {"cell": "rnn"},
    "transformer": {"cell": "transformer"},
    "discriminate": {"distractors": 4},
    "many-distractors": {"distractors": 64},
    "vectors": {"data": "vectors.npz", "target": "class"},
    "gumbel": {"channel": "gumbel"},
    "straight-through": {"channel": "straight-through"},
    "noise-and-cost": {"noise": 0.05, "length_cost": 0.01},
    "population": {"senders": 4, "receivers": 4},
    "generations": {"generations": 2},
    "resetting": {"reset_every": 2},
    "teaching": {"teacher_epochs": 1},
    "drop-in-lstm": {},
    "drop-in-gru": {"cell": "gru"},
}


class Row(BaseModel):
    setup: str
    size: str
    usual_ms: float  # for one run's step, in the best float32 baseline
    step: Ours
    command_seconds: float | None = None
    command_speedup: float | None = None  # over that baseline's steps, with nothing else


class Setups(BaseModel):
    torch: str
    device: str
    cores: int
    rows: list[Row]


def run_setups(engine: Engine, names: Sequence[str], rounds: int) -> Setups:
    if unknown := set(names) - SETUPS.keys():
        raise InputError(f"there is no set-up {unknown.pop()!r}: use {', '.join(SETUPS)}")
    cores = core_count() if engine.device.type == "cpu" else 0
    with Crew(cores) as crew, tempfile.TemporaryDirectory() as folder:
        suite = Suite(engine, crew, rounds)
        rows = [
            _row(suite, engine, name, size, write_study(Path(folder), name, size))
            for name in names or SETUPS
            for size in SIZES
        ]
    return Setups(
        torch=str(torch.__version__), device=device_name(engine), cores=core_count(), rows=rows
    )


def write_study(folder: Path, name: str, size: str) -> Path:
    settings = SIZES[size] | SETUPS[name]
    if "data" in settings:
        rng, (count, width) = np.random.default_rng(0), _VECTORS[size]
        labels, noise = (
            rng.integers(50, size=count),
            rng.standard_normal((count, width), np.float32),
        )
        features = rng.standard_normal((50, width), np.float32)[labels] + noise
        np.savez(folder / settings["data"], features=features, labels=labels)
    else:
        settings |= _WORLDS[size]
    lines = [f'name = "{name}"', 'game = "objects"', f"seeds = {SEEDS}", "[settings]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (path := folder / f"{name}-{size}.toml").write_text("\n".join(lines))
    return path


def _row(suite: Suite, engine: Engine, name: str, size: str, study: Path) -> Row:
    run = load_study(study, [f"learning_rate={STILL}"]).runs[0]
    calls = partial(_step, run, engine), partial(_usual_step, run, engine)
    case = Case(f"{name}, {size}", None, None, run, *calls)
    if name.startswith("drop-in"):
        usual, cores = suite.baselines(case, False), core_count()
        ours = timer(drop_in_step(run.settings, engine.device), engine.device, torchs=cores)
        *timings, own = suite.time([(each, 1) for each in [*usual.values(), ours]])
        step = compare(1, own, dict(zip(usual, timings, strict=True)), cores)
        return Row(setup=name, size=size, usual_ms=step.median_ms * step.speedup, step=step)
    (step,) = suite.run(case, [SEEDS], False).ours
    usual_ms, seconds = step.median_ms * step.speedup, _command_seconds(study, engine)
    steps = SEEDS * (run.steps + sum(need.steps for need, _ in run.needs.values()))
    return Row(
        setup=name,
        size=size,
        usual_ms=usual_ms,
        step=step,
        command_seconds=seconds,
        command_speedup=steps * usual_ms / 1000 / seconds,
    )


def _command_seconds(study: Path, engine: Engine) -> float:
    options = "--out", study.with_suffix(""), "--device", str(engine.device)
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "repro", "run", study, *options], capture_output=True
    )
    if done.returncode:
        raise ReproError(f"repro run failed: {done.stderr.decode(errors='replace')}")
    return time.perf_counter() - started


def _step(run: Run, engine: Engine, size: int) -> Call:
    return stepping(Cohort(copies(run, size), engine))


def _usual_step(run: Run, engine: Engine) -> Usual:
    return Usual(usual_game(run.settings, engine.device).step, None)


def drop_in_step(s: Any, device: torch.device) -> Call:
    """The usual game's own loop, with only its recurrent layers replaced."""
    game: Any = usual_game(s, device)
    game.senders[0].speaker = _Speaker(s).to(device)
    game.receivers[0].listener = FusedEncoder(s.alphabet, s.hidden, s.hidden, s.cell).to(device)
    game.start_optimisers()
    step: Call = game.step
    return step


class _Speaker(nn.Module):
    def __init__(self, s: Any) -> None:
        super().__init__()
        self.fused = FusedSender(_Given(), s.alphabet, s.hidden, s.hidden, s.max_len, 1, s.cell)

    def forward(self, h: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        symbols, log_prob, entropy = self.fused(h)
        return symbols[:, :-1], lengths_of(symbols[:, :-1]), log_prob.sum(1), entropy.sum(1)


class _Given(nn.Module):
    def forward(self, h: Tensor, _: None) -> Tensor:
        return h
