"""The game's settings."""

from typing import Literal

from pydantic import Field

from repro.settings import PerRun, Settings


class ColourSettings(Settings):
    # Past 82, some chips have no distractor.
    percentile: PerRun[int] = Field(default=50, ge=0, le=82)
    channel: Literal["gumbel", "reinforce"] = "gumbel"
    temperature: PerRun[float] = Field(default=1.0, ge=1e-3, le=1e3)
    entropy: PerRun[float] = Field(default=0.05, ge=0, le=1e30)
    alphabet: int = Field(default=1024, ge=2, le=4096)
    hidden: int = Field(default=1000, ge=1, le=4096)
    embedding: int = Field(default=5, ge=1, le=1024)
    epochs: int = Field(default=2000, ge=1, le=1_000_000)
    steps_per_epoch: int = Field(default=100, ge=1, le=1_000_000)
    learning_rate: PerRun[float] = Field(default=1e-3, gt=0, le=1e30)
    patience: int = Field(default=100, ge=1)

    def unused(self) -> dict[str, str]:
        return {"entropy" if self.channel == "gumbel" else "temperature": f"{self.channel}"}
