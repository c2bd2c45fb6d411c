"""Expands a study into its runs."""

import itertools
import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro.errors import InputError, naming
from repro.games.registry import BuiltIn
from repro.records.record import NO_PROFILE, Design
from repro.settings import BareSettings
from repro.study.config import Config, Source, namesake_of
from repro.study.draft import Draft, cells_of, read_draft, validated
from repro.train import Game
from repro.train.run import Run
from repro.train.source import blaming_the_game

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    name: str
    profile: str
    axes: list[str]
    runs: list[Run]  # in order of seed
    earlier: dict[str, "Study"] = field(default_factory=dict)  # under past releases' profiles

    def share(self, index: int, count: int, by_seed: bool = False) -> "Study":
        """One of `count` disjoint parts. Studies start at different parts, to spread small ones.

        `by_seed` keeps a seed's runs together, so that parts wait on few of one another's encoders.
        """
        first, total = (index + zlib.crc32(self.name.encode())) % count, len(self.runs)
        stretch = slice(first * total // count, (first + 1) * total // count)
        earlier = {name: own.share(index, count, by_seed) for name, own in self.earlier.items()}
        runs = self.runs[stretch if by_seed else slice(first, None, count)]
        return replace(self, runs=runs, earlier=earlier)

    def as_of(self, release: str) -> "Study":
        if not (then := self.earlier.get(release)):
            return replace(self, earlier={})
        with naming(f"--as-of {release}"):  # what suits today's sizes may not suit those
            for cell in dict.fromkeys(run.settings for run in then.runs):
                validated(type(cell), dict(cell))
        return then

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
    return study_of(read_draft(source, overrides))


def study_of(draft: Draft) -> Study:
    path, config, profile, named, typed, cells, seeds = draft
    game = named.load() if isinstance(named, BuiltIn) else named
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
        listed = cells_of(shipped, profile, game.settings)[0]
        known = {tuple(cell.model_dump(exclude={*shipped.axes}).values()) for cell in listed}
        asked = (tuple(cell.model_dump(exclude={*shipped.axes}).values()) for cell in cells)
        return config.profile if known.issuperset(asked) else f"{config.profile}-modified"
    varied = {*profile.axes, *profile.in_turn, *(shipped or config).varied, "pictures_version"}
    for own, past in itertools.product(
        [{}, shipped.settings] if shipped else [{}], [{}, *profile.earlier.values()]
    ):
        standard = type(cells[0])(**profile.settings | past | own).model_dump(exclude=varied)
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
