"""Expands a study into its runs."""

import itertools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from repro.errors import InputError, explain
from repro.games.protocol import Game, Run, Settings
from repro.games.registry import GAMES
from repro.records.record import Design
from repro.study.config import Config, profile_of, read_config

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Study:
    name: str
    profile: str
    axes: list[str]
    game: Game[Any]
    runs: list[Run[Any]]  # in order of seed

    def share(self, index: int, count: int) -> "Study":
        """One of `count` disjoint parts. Studies start at different parts, to spread small ones."""
        first = (index + zlib.crc32(self.name.encode())) % count
        return replace(self, runs=self.runs[first::count])

    def design(self, run: Run[Any]) -> Design:
        return Design(
            id=run.id,
            game=run.game,
            study=self.name,
            profile=self.profile,
            axes=self.axes,
            seed=run.seed,
            settings=run.settings.model_dump(),
        )


def load_study(path: Path, overrides: Sequence[str] = ()) -> Study:
    config = read_config(path, overrides)
    profile, game = profile_of(config), GAMES[config.game]
    turns = 1 + sum(map(len, config.in_turn.values()))
    if config.seeds * turns * math.prod(map(len, config.axes.values())) > MAX_RUNS:
        raise InputError(f"{path}: seeds and axes give more than the limit of {MAX_RUNS} runs")
    try:
        cells = _cells(config, profile, game.settings_type)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
    if not cells:
        raise InputError(f"{path}: exclude leaves no run")
    typed = {text.partition("=")[0].strip() for text in overrides}
    cells = list(game.resolve(cells, lambda setting: Path() if setting in typed else path.parent))

    # A profile's name vouches for its settings, so it is kept only if they are. A user's own
    # study may vary anything; a shipped one, only what it is known to vary.
    varied = {*profile.varied, *(() if config.name == profile.name else config.varied)}
    standard = game.settings_type(**profile.settings).model_dump(exclude=varied)
    modified = any(cell.model_dump(exclude=varied) != standard for cell in cells)
    distinct = {Run(config.game, cell, 0).id: cell for cell in cells}.values()
    seeds = range(config.first_seed, config.first_seed + config.seeds)
    return Study(
        name=config.name,
        profile=f"{config.profile}-modified" if modified else config.profile,
        axes=config.varied,
        game=game,
        runs=[Run(config.game, cell, seed) for seed in seeds for cell in distinct],
    )


def _cells(config: Config, profile: Config, settings_type: type[Settings]) -> list[Settings]:
    turns = [{}, *({key: v} for key, values in config.in_turn.items() for v in values)]
    cells = []
    for values in itertools.product(*config.axes.values()):
        cell = dict(zip(config.axes, values, strict=True))
        if not any(rule.items() <= cell.items() for rule in config.exclude):
            base = profile.settings | config.settings | cell
            cells += [settings_type(**(base | turn)) for turn in turns]
    return cells
