"""A run: a game, frozen settings and a seed."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from repro.errors import InputError
from repro.files import digest
from repro.train.game import Game
from repro.train.source import Origin, blaming_the_game, game_from, origin_of

MAX_GENERATIONS = 200


@dataclass(frozen=True)
class Run:
    game: type[Game]
    settings: Any
    seed: int

    @property
    def game_name(self) -> str:
        if origin := origin_of(self.game):
            return f"{origin.path.name}:{origin.name}@{origin.digest}"
        return vars(self.game).get("built_in") or self.game.__qualname__

    @cached_property
    def id(self) -> str:
        """Defaults are left out, so that adding a setting re-keys no run that leaves it off."""
        return digest([self.game_name, self.settings.model_dump(exclude_defaults=True), self.seed])

    @property
    def epochs(self) -> int:
        return self.game.epochs(self.settings)

    @property
    def steps(self) -> int:
        return int(self.epochs * self.settings.steps_per_epoch)

    @property
    def cohort_key(self) -> tuple[Any, Hashable]:
        return self.game, self.settings.cohort_key()

    @cached_property
    def needs(self) -> dict[str, tuple["Run", str]]:
        """For each part that starts from another run: that run, and its part."""
        with blaming_the_game():
            needs = self.game.needs(self.settings, self.seed)
        return {part: (Run(*need[:3]), need.part) for part, need in needs.items()}

    @cached_property
    def generation(self) -> int:
        """The length of its longest chain of needs."""
        ancestors = {self}
        for generation in range(MAX_GENERATIONS):
            if not (ancestors := {need for run in ancestors for need, _ in run.needs.values()}):
                return generation
        raise InputError(
            f"{self.game.__name__}.needs goes in a circle, or back over {MAX_GENERATIONS} runs"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot import a user's classes by name."""
        if origin := origin_of(self.game):
            return _from_file, (origin, dict(self.settings), self.seed)
        return Run, (self.game, self.settings, self.seed)


def _from_file(origin: Origin, settings: dict[str, Any], seed: int) -> Run:
    game = game_from(origin)
    return Run(game, game.settings.model_construct(**settings), seed)
