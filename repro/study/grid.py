"""Expands a study into its runs."""

import itertools
import logging
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from repro.errors import InputError, explain, naming
from repro.records.record import NO_PROFILE, Design, Value
from repro.study.config import Config, Source, namesake_of, place_of, profile_of, read_config
from repro.train import Game
from repro.train.run import Run
from repro.train.settings import BareSettings
from repro.train.source import blaming_the_game

log = logging.getLogger(__name__)

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Study:
    name: str
    profile: str
    axes: list[str]
    runs: list[Run]  # in order of seed
    earlier: dict[str, "Study"] = field(default_factory=dict)  # under past releases' profiles

    def share(self, index: int, count: int) -> "Study":
        """One of `count` disjoint parts. Studies start at different parts, to spread small ones."""
        first = (index + zlib.crc32(self.name.encode())) % count
        earlier = {release: study.share(index, count) for release, study in self.earlier.items()}
        return replace(self, runs=self.runs[first::count], earlier=earlier)

    def as_of(self, release: str) -> "Study":
        return self.earlier.get(release) or replace(self, earlier={})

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


def load_study(source: Source, overrides: Sequence[str] = ()) -> Study:
    path, (config, game) = place_of(source), read_config(source, overrides)
    typed = {text.partition("=")[0].strip() for text in overrides}
    with naming(path):
        profile, turns = profile_of(config), 1 + sum(map(len, config.in_turn.values()))
        combinations = sum(math.prod(map(len, own.values())) for own, _ in _grids(config))
        if config.seeds * turns * combinations > MAX_RUNS:
            raise InputError(f"seeds and axes give more than the limit of {MAX_RUNS} runs")
        cells, seeds = _cells(config, profile, game)
    with blaming_the_game():
        cells = list(game.resolve(cells, lambda name: Path() if name in typed else path.parent))
    with naming(path):
        _require_effects(config, profile, cells, typed)

    # Only what the user left to the profile may go back to an earlier release's value.
    chosen = {*typed, *config.varied, *(() if config.earlier else config.settings)}
    earlier = {}
    for release, past in profile.earlier.items():
        if kept := {name: value for name, value in past.items() if name not in chosen}:
            then = [cell.model_copy(update=kept) for cell in cells]
            earlier[release] = _study(config, profile, game, then, seeds)
    return replace(_study(config, profile, game, cells, seeds), earlier=earlier)


def _study(
    config: Config, profile: Config, game: type[Game], cells: list[BareSettings], seeds: list[int]
) -> Study:
    """`seeds` is how many each cell has."""
    by_need = sorted(zip(cells, seeds, strict=True), key=lambda own: own[1])
    most = {Run(game, cell, 0).id: count for cell, count in by_need}
    distinct = {Run(game, cell, 0).id: cell for cell in cells}
    runs = [
        Run(game, cell, config.first_seed + n)
        for n in range(config.seeds)
        for key, cell in distinct.items()
        if n < most[key]
    ]
    return Study(config.name, _label(config, profile, game, cells), config.varied, runs)


def _label(config: Config, profile: Config, game: type[Game], cells: Sequence[BareSettings]) -> str:
    """A profile's name vouches for its settings, so it is kept only if they are."""
    if config.profile is None:
        return NO_PROFILE
    # A user's own study may vary anything; a shipped one, only what it is known to vary.
    shipped = namesake_of(config)
    if shipped and shipped.cells:  # which may list any setting, so each must be one of its own
        listed = _cells(shipped, profile, game)[0]
        known = {tuple(cell.model_dump(exclude={*shipped.axes}).values()) for cell in listed}
        asked = (tuple(cell.model_dump(exclude={*shipped.axes}).values()) for cell in cells)
        return config.profile if known.issuperset(asked) else f"{config.profile}-modified"
    varied = {*profile.axes, *profile.in_turn, *(shipped or config).varied, "pictures_version"}
    for own, past in itertools.product(
        [{}, shipped.settings] if shipped else [{}], [{}, *profile.earlier.values()]
    ):
        standard = type(cells[0])(**profile.settings | own | past).model_dump(exclude=varied)
        if all(cell.model_dump(exclude=varied) == standard for cell in cells):
            return config.profile
    return f"{config.profile}-modified"


def _require_effects(
    config: Config, profile: Config, cells: Sequence[BareSettings], typed: set[str]
) -> None:
    """What was asked for must be able to change something."""
    # --set may take away what one of the file's settings or rules is for, which is no mistake.
    chosen = typed & dict(cells[0]).keys() or {*config.settings, *config.varied}
    unused = [cell.unused() for cell in cells]
    for name in sorted(set(unused[0]).intersection(*unused)):
        values = {getattr(cell, name) for cell in cells}
        problem = f"{name} has no effect with {' or '.join(dict.fromkeys(u[name] for u in unused))}"
        if len(values) > 1:
            raise InputError(f"{problem}, so its runs would all be alike")
        usual = type(cells[0]).model_fields[name].default, profile.settings.get(name)
        if name in chosen and values.isdisjoint(usual):
            log.warning("%s: %s.", config.name, problem)
    for rule in config.exclude:
        if absent := [k for k, v in rule.items() if v not in config.axes[k] and k not in typed]:
            key = absent[0]
            log.warning(
                "%s: an exclude matches no run, as %s is never %r.", config.name, key, rule[key]
            )


def _grids(config: Config) -> list[tuple[dict[str, list[Any]], int]]:
    """The values to combine, and for how many seeds."""
    grids = []
    for cell in config.cells or [{}]:
        own = {key: x if isinstance(x, list) else [x] for key, x in cell.items() if key != "seeds"}
        grids.append((own | config.axes, cell.get("seeds", config.seeds)))
    return grids


def _cells(
    config: Config, profile: Config, game: type[Game]
) -> tuple[list[BareSettings], list[int]]:
    turns = [{}, *({key: v} for key, values in config.in_turn.items() for v in values)]
    cells, seeds = [], []
    for grid, count in _grids(config):
        for values in itertools.product(*grid.values()):
            cell = dict(zip(grid, values, strict=True))
            if not any(rule.items() <= cell.items() for rule in config.exclude):
                base = profile.settings | config.settings | cell
                cells += [_validated(game, base | turn) for turn in turns]
                seeds += [count] * len(turns)
    if not cells:
        raise InputError("exclude leaves no run")
    return cells, seeds


def _validated(game: type[Game], values: dict[str, Any]) -> BareSettings:
    try:
        cell = game.settings(**values)
    except ValidationError as error:
        raise InputError(explain(error)) from error
    for name, value in cell:
        if not isinstance(value, Value):
            raise InputError(f"{name}: a setting is a number, a word or a boolean, not {value!r}")
    return cell
