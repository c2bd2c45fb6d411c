"""Expands a study into its runs."""

import itertools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from repro.errors import InputError, explain, naming
from repro.records.record import NO_PROFILE, Design, Value
from repro.study.config import Config, profile_of, read_config
from repro.train import Game
from repro.train.run import Run
from repro.train.settings import BareSettings
from repro.train.source import blaming_the_game

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Study:
    name: str
    profile: str
    axes: list[str]
    runs: list[Run]  # in order of seed
    earlier: tuple["Study", ...] = ()  # the same under past releases of its profile

    def share(self, index: int, count: int) -> "Study":
        """One of `count` disjoint parts. Studies start at different parts, to spread small ones."""
        first = (index + zlib.crc32(self.name.encode())) % count
        earlier = tuple(study.share(index, count) for study in self.earlier)
        return replace(self, runs=self.runs[first::count], earlier=earlier)

    def design(self, run: Run) -> Design:
        return Design(
            id=run.id,
            game=run.game_name,
            study=self.name,
            profile=self.profile,
            axes=self.axes,
            seed=run.seed,
            settings=run.settings.model_dump(),
        )


def load_study(path: Path, overrides: Sequence[str] = ()) -> Study:
    config, game = read_config(path, overrides)
    typed = {text.partition("=")[0].strip() for text in overrides}
    with naming(path):
        profile, turns = profile_of(config), 1 + sum(map(len, config.in_turn.values()))
        if config.seeds * turns * math.prod(map(len, config.axes.values())) > MAX_RUNS:
            raise InputError(f"seeds and axes give more than the limit of {MAX_RUNS} runs")
        cells = _cells(config, profile, game)
    with blaming_the_game():
        cells = list(game.resolve(cells, lambda name: Path() if name in typed else path.parent))

    # Only what the user left to the profile may go back to an earlier release's value.
    chosen = {*typed, *config.varied, *(() if config.earlier else config.settings)}
    editions = ({k: v for k, v in past.items() if k not in chosen} for past in profile.earlier)
    earlier = tuple(
        _study(config, profile, game, [cell.model_copy(update=past) for cell in cells])
        for past in editions
        if past
    )
    return replace(_study(config, profile, game, cells), earlier=earlier)


def _study(config: Config, profile: Config, game: type[Game], cells: list[BareSettings]) -> Study:
    distinct = {Run(game, cell, 0).id: cell for cell in cells}.values()
    seeds = range(config.first_seed, config.first_seed + config.seeds)
    runs = [Run(game, cell, seed) for seed in seeds for cell in distinct]
    return Study(config.name, _label(config, profile, cells), config.varied, runs)


def _label(config: Config, profile: Config, cells: Sequence[BareSettings]) -> str:
    """A profile's name vouches for its settings, so it is kept only if they are."""
    if config.profile is None:
        return NO_PROFILE
    # A user's own study may vary anything; a shipped one, only what it is known to vary.
    varied = {*profile.varied, *(() if config.name == profile.name else config.varied)}
    for past in {}, *profile.earlier:
        standard = type(cells[0])(**profile.settings | past).model_dump(exclude=varied)
        if all(cell.model_dump(exclude=varied) == standard for cell in cells):
            return config.profile
    return f"{config.profile}-modified"


def _cells(config: Config, profile: Config, game: type[Game]) -> list[BareSettings]:
    turns = [{}, *({key: v} for key, values in config.in_turn.items() for v in values)]
    cells = []
    for values in itertools.product(*config.axes.values()):
        cell = dict(zip(config.axes, values, strict=True))
        if not any(rule.items() <= cell.items() for rule in config.exclude):
            base = profile.settings | config.settings | cell
            cells += [_validated(game, base | turn) for turn in turns]
    if not cells:
        raise InputError("exclude leaves no run")
    return cells


def _validated(game: type[Game], values: dict[str, Any]) -> BareSettings:
    try:
        cell = game.settings(**values)
    except ValidationError as error:
        raise InputError(explain(error)) from error
    for name, value in cell:
        if not isinstance(value, Value):
            raise InputError(f"{name}: a setting is a number, a word or a boolean, not {value!r}")
    return cell
