"""The game's settings. Defaults are LazImpa's."""

from collections.abc import Hashable
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from repro.language.codes import capacity
from repro.settings import BareSettings, PerRun, Settings

IMPATIENT, LAZY = ("impatient", "lazimpa"), ("lazy", "lazimpa")
UNTRAINED_SIZES = 100, 250, 500

Width = Annotated[int, Field(ge=1, le=800)]
Cost = Annotated[float, Field(ge=0, le=1e30)]


class Channel(BareSettings):
    n_inputs: int = Field(default=1000, ge=2, le=5000)
    """No more than there are messages."""
    alphabet: int = Field(default=40, ge=3, le=1024)
    """With the end mark."""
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


class ZipfSettings(Channel, Settings):
    agents: PerRun[Literal["standard", "penalty", "lazy", "impatient", "lazimpa"]] = "standard"
    distribution: PerRun[Literal["power", "uniform"]] = "power"
    """Or `uniform`."""
    alpha: PerRun[Cost] = 0.5
    lazy_alpha: PerRun[Cost] = 0.1
    lazy_power: PerRun[Cost] = 45.0

    force_end: bool = True
    """Without it the Speaker also chooses its last step, and a message at the cap has no end
    mark."""
    speaker_hidden: Width = 250
    listener_hidden: Width = 600
    speaker_embedding: Width = 10
    listener_embedding: Width = 100

    epochs: int = Field(default=250, ge=1, le=100_000)
    steps_per_epoch: int = Field(default=1000, ge=1, le=1_000_000)
    batch_size: int = Field(default=512, ge=1, le=65_536)
    learning_rate: PerRun[float] = Field(default=1e-3, gt=0, le=1e30)
    settle_after: int = Field(default=0, ge=0, le=100_000)
    """Above 0, the rate falls to a quarter after this many epochs, which steadies the accuracy."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Or [`bfloat16`](performance.md#precision)."""
    speaker_entropy: PerRun[Cost] = 2.0
    """A bonus on the mean over the message's length."""
    listener_entropy: PerRun[Cost] = 0.1
    """For an impatient Listener only. It is in the code, and not in the paper's main text."""
    input_baseline: float = Field(default=0.0, ge=0, le=1)
    """Above 0, each input has its own running baseline in place of the papers' one mean, and this
    is how far a sample moves it. The expected gradient is the same."""
    input_spread: float = Field(default=0.0, ge=0, le=100)
    """Above 0, the standard deviation that the Speaker's input weights start with. The papers'
    start as `nn.Linear`'s, at 0.018 for 1000 inputs."""
    stop_accuracy: PerRun[float] = Field(default=1.0, ge=0, le=1)
    """A run ends after an epoch with a higher accuracy. Set it to `success_accuracy` to stop on
    success: accuracy can swing by 20 points between epochs."""
    min_epochs: PerRun[int] = Field(default=0, ge=0, le=100_000)
    """It does not stop before these, since lengths go on changing after success."""
    success_accuracy: PerRun[float] = Field(default=0.97, ge=0, lt=1)

    def cohort_key(self) -> Hashable:
        return self.agents in IMPATIENT, super().cohort_key()

    def unused(self) -> dict[str, str]:
        users = {
            "alpha": ("penalty",),
            "lazy_alpha": LAZY,
            "lazy_power": LAZY,
            "listener_entropy": IMPATIENT,
        }
        never_stops = {"min_epochs": "stop_accuracy = 1"} if self.stop_accuracy == 1 else {}
        return never_stops | {
            n: f'agents = "{self.agents}"' for n, who in users.items() if self.agents not in who
        }


class UntrainedSettings(Channel):
    speakers: int = Field(default=30, ge=1, le=100)
    """At each size."""
    listeners: int = Field(default=50, ge=1, le=100)

    # What the trainer asks of any game. A step is one Speaker.
    epochs: ClassVar[int] = 1
    batch_size: ClassVar[int] = 1
    learning_rate: ClassVar[float] = 0
    precision: ClassVar[str] = "float32"

    @property
    def steps_per_epoch(self) -> int:
        return self.speakers * len(UNTRAINED_SIZES)
