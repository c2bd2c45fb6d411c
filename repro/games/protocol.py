"""What a game offers to a study, and what it is given to work with."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

from repro.files import digest
from repro.ops.backend import Engine
from repro.records.record import Outcome
from repro.records.store import Store


class Settings(BaseModel):
    """Defaults are part of every run's identity: once released, they never change."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Run(Generic[S]):
    game: str
    settings: S
    seed: int

    @property
    def id(self) -> str:
        """Defaults are left out, so that adding a setting re-keys no run that leaves it off."""
        return digest([self.game, self.settings.model_dump(exclude_defaults=True), self.seed])


OnEpoch = Callable[[Run[Any], int, dict[str, float]], None]  # the epoch counts from 1


@dataclass(frozen=True)
class Workshop:
    engine: Engine
    store: Store
    stop: threading.Event = field(default_factory=threading.Event)
    on_steps: Callable[[int], None] = lambda steps: None
    on_epoch: OnEpoch | None = None
    messages_every: int | None = None  # epochs


class Stopped(Exception):
    """Training saw the workshop's stop signal, and has saved its checkpoints."""


class Preparation(NamedTuple):
    """Work that several runs share, such as pretraining an encoder."""

    id: str
    steps: int
    work: Callable[[Workshop], object]


class Finished(NamedTuple):
    outcome: Outcome
    training_seconds: float
    evaluation_seconds: float


class Game(Protocol[S]):
    settings_type: type[S]

    def resolve(self, cells: Sequence[S], folder_of: Callable[[str], Path]) -> Sequence[S]:
        """Read and check any files that settings name; a path starts from `folder_of(setting)`."""
        return cells

    def shape(self, settings: S) -> Hashable:
        """Runs of equal shape can be trained as one cohort."""

    def steps(self, settings: S) -> int: ...

    def memory(self, settings: S) -> tuple[int, int]:
        """Generous estimates of the bytes that all runs share, and that each one adds."""

    def fills_a_gpu(self, settings: S) -> bool:
        """Whether one run is so large that a cohort would gain nothing."""

    def check(self, engine: Engine) -> None:
        """Raise if the game's own kernels disagree with their reference."""

    def time_step(self, runs: Sequence[Run[S]], engine: Engine) -> float:
        """Measure the seconds that one step of this cohort takes, storing nothing."""

    def preparations(self, run: Run[S], store: Store) -> list[Preparation]:
        """What `train` would otherwise have to do first, and is not done yet."""

    def train(self, runs: Sequence[Run[S]], workshop: Workshop) -> list[Finished]:
        """Train a cohort to the end, from its checkpoints, which must all be at one step."""
