"""A study's cells, with their settings checked. For a built-in game that takes no torch."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from repro.errors import InputError, explain, naming
from repro.records.record import Value
from repro.settings import BareSettings
from repro.study.config import Config, Named, Source, place_of, profile_of, read_config

MAX_RUNS = 100_000


class Draft(NamedTuple):
    path: Path
    config: Config
    profile: Config
    game: Named
    typed: set[str]  # the keys that were given with --set
    cells: list[BareSettings]
    seeds: list[int]  # how many each cell has


def read_draft(source: Source, overrides: Sequence[str] = ()) -> Draft:
    path, (config, game) = place_of(source), read_config(source, overrides)
    typed = {text.partition("=")[0].strip() for text in overrides}
    with naming(path):
        profile, turns = profile_of(config), 1 + sum(map(len, config.in_turn.values()))
        combinations = sum(math.prod(map(len, own.values())) for own, _ in _grids(config))
        if config.seeds * turns * combinations > MAX_RUNS:
            raise InputError(f"seeds and axes give more than the limit of {MAX_RUNS} runs")
        return Draft(path, config, profile, game, typed, *cells_of(config, profile, game.settings))


def _grids(config: Config) -> list[tuple[dict[str, list[Any]], int]]:
    """The values to combine, and for how many seeds."""
    grids = []
    for cell in config.cells or [{}]:
        own = {key: x if isinstance(x, list) else [x] for key, x in cell.items() if key != "seeds"}
        grids.append((own | config.axes, cell.get("seeds", config.seeds)))
    return grids


def cells_of(
    config: Config, profile: Config, kind: type[BareSettings]
) -> tuple[list[BareSettings], list[int]]:
    turns = [{}, *({key: v} for key, values in config.in_turn.items() for v in values)]
    cells, seeds = [], []
    for grid, count in _grids(config):
        for values in itertools.product(*grid.values()):
            cell = dict(zip(grid, values, strict=True))
            if not any(rule.items() <= cell.items() for rule in config.exclude):
                base = profile.settings | config.settings | cell
                cells += [validated(kind, base | turn) for turn in turns]
                seeds += [count] * len(turns)
    if not cells:
        raise InputError("exclude leaves no run")
    return cells, seeds


def validated(kind: type[BareSettings], values: dict[str, Any]) -> BareSettings:
    try:
        cell = kind(**values)
    except ValidationError as error:
        raise InputError(explain(error)) from error
    for name, value in cell:
        if not isinstance(value, Value):
            raise InputError(f"{name}: a setting is a number, a word or a boolean, not {value!r}")
    return cell
