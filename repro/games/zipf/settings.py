"""The game's settings. Defaults are LazImpa's."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from repro.games.protocol import Settings
from repro.language.codes import capacity

Width = Annotated[int, Field(ge=1, le=800)]
Cost = Annotated[float, Field(ge=0, le=1e30)]


class Channel(Settings):
    n_inputs: int = Field(default=1000, ge=2, le=5000)
    alphabet: int = Field(default=40, ge=3, le=1024)
    max_len: int = Field(default=30, ge=2, le=64)

    @model_validator(mode="after")
    def _has_a_message_for_each_input(self) -> Self:
        messages = capacity(self.alphabet, self.max_len)
        if messages < self.n_inputs:
            raise ValueError(
                f"alphabet = {self.alphabet} and max_len = {self.max_len} give only {messages} "
                f"messages, for n_inputs = {self.n_inputs}"
            )
        return self


class ZipfSettings(Channel):
    agents: Literal["standard", "penalty", "lazy", "impatient", "lazimpa"] = "standard"
    distribution: Literal["power", "uniform"] = "power"
    alpha: Cost = 0.5
    lazy_alpha: Cost = 0.1
    lazy_power: Cost = 45.0

    speaker_hidden: Width = 250
    listener_hidden: Width = 600
    speaker_embedding: Width = 10
    listener_embedding: Width = 100

    epochs: int = Field(default=250, ge=1, le=2000)
    steps_per_epoch: int = Field(default=1000, ge=1, le=1_000_000)
    batch_size: int = Field(default=512, ge=1, le=65_536)
    learning_rate: float = Field(default=1e-3, gt=0, le=1e30)
    speaker_entropy: Cost = 2.0
    listener_entropy: Cost = 0.1
    stop_accuracy: float = Field(default=1.0, ge=0, le=1)
    success_accuracy: float = Field(default=0.97, ge=0, lt=1)

    @property
    def lazy(self) -> bool:
        return self.agents in ("lazy", "lazimpa")

    @property
    def impatient(self) -> bool:
        return self.agents in ("impatient", "lazimpa")

    @property
    def total_steps(self) -> int:
        return self.epochs * self.steps_per_epoch


class UntrainedSettings(Channel):
    speakers: int = Field(default=30, ge=1, le=100)
    listeners: int = Field(default=50, ge=1, le=100)
