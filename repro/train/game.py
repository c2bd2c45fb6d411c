"""What a game offers to the trainer. docs/games.md is its manual."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from repro.agents import Draw, Message, Part
from repro.settings import BareSettings, Settings
from repro.train.optimisers import Adam, Optimiser


class Evaluation(NamedTuple):
    metrics: Mapping[str, Tensor]  # [runs, ...] each, and averaged
    meanings: Tensor | None = None  # [runs, N, attributes] whole numbers from 0
    messages: Message | None = None  # one for each meaning
    attributes: Mapping[str, Sequence[object]] | None = None  # names, and their values' labels
    frequencies: Tensor | None = None  # [runs, N], in place of meanings: the inputs by rank
    stop: Tensor | None = None  # [runs] whether this epoch is a run's last
    features: Tensor | None = None  # [runs, N, width]; topsim then takes distances between these


class Need(NamedTuple):
    """A run to train first, and the part of it to take; or with "" all."""

    game: type["Game"]
    settings: BareSettings
    seed: int
    part: str = ""


class Game(Part):
    """Every tensor is [runs, batch, ...]. Parameters and buffers are all the state there is.

    A subclass is made as `Game(s, draw)`, where `s` has its settings.
    """

    settings: ClassVar[type[BareSettings]] = Settings
    best: ClassVar[str | None] = None  # the metric whose highest epoch is reported; else the last
    on_cpu: ClassVar[bool] = False  # even where there is a GPU
    built_in: ClassVar[str] = ""  # its name in study files; a user's game has a path there
    about: str = ""  # saved with the weights, for whatever rebuilds the agents

    def play(self, draw: Draw) -> Mapping[str, Tensor]:
        """One batch. `loss` is descended, and every entry is averaged and logged."""
        raise NotImplementedError(f"{type(self).__name__} has no play method")

    def evaluate(self, draw: Draw) -> Evaluation:
        """After each epoch, in evaluation mode and without gradients."""
        return Evaluation({})

    def measure(self, draw: Draw, evaluation: Evaluation) -> Mapping[str, Any]:
        """Once for each run, alone, at its reported epoch. Each value is a number or a list."""
        return {}

    def start_epoch(self, draw: Draw) -> None:
        """It may change weights and buffers, and `prepare` is called again after it."""

    def optimiser(self) -> Optimiser:
        return Adam()

    def prepare(self) -> None:
        """Called once the weights and buffers are in place, to derive things from them."""

    @classmethod
    def needs(cls, settings: Any, seed: int) -> Mapping[str, Need]:
        """The parts of one run, by name, that start from another run's weights."""
        return {}

    @classmethod
    def epochs(cls, settings: Any) -> int:
        """How many a run has in all."""
        return int(settings.epochs)

    @classmethod
    def key(cls, settings: Any, seed: int) -> object:
        """Plain data that keys one run's draws. Sharing it pairs the runs of a seed."""
        return seed

    @classmethod
    def stand_in(cls, settings: Any) -> tuple[dict[str, Any], int]:
        """Changes under which a step is measured with less data, and the bytes that they save."""
        return {}, 0

    @classmethod
    def resolve(cls, cells: Sequence[Any], folder_of: Callable[[str], Path]) -> Sequence[Any]:
        """Reads and checks any files that settings name. A path starts at `folder_of(setting)`."""
        return cells
