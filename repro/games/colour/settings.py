"""The game's settings."""

from typing import Literal

from pydantic import Field

from repro.settings import PerRun, Settings


class ColourSettings(Settings):
    percentile: PerRun[int] = Field(default=50, ge=0, le=82)
    """Of all distances: the least that a distractor may have. Past 82, some chips have none."""
    channel: Literal["gumbel", "reinforce"] = "gumbel"
    """Or `reinforce`, with the mean of all earlier batches as its baseline."""
    temperature: PerRun[float] = Field(default=1.0, ge=1e-3, le=1e3)
    entropy: PerRun[float] = Field(default=0.05, ge=0, le=1e30)
    """REINFORCE's bonus."""
    alphabet: int = Field(default=1024, ge=2, le=4096)
    """Words."""
    hidden: int = Field(default=1000, ge=1, le=4096)
    embedding: int = Field(default=5, ge=1, le=1024)
    epochs: int = Field(default=2000, ge=1, le=1_000_000)
    steps_per_epoch: int = Field(default=100, ge=1, le=1_000_000)
    batch_size: int = Field(default=128, ge=1, le=1 << 20)
    """Past 330, the Speaker sees each chip once."""
    learning_rate: PerRun[float] = Field(default=1e-3, gt=0, le=1e30)
    """The paper's is unknown. It and the width drive complexity, so `paper` also tries 0.0001."""
    patience: int = Field(default=100, ge=1)
    """A run stops after so many epochs without a lower loss, or above 99.99%. The loss is exact;
    the code's has one distractor for each chip."""

    def unused(self) -> dict[str, str]:
        return {"entropy" if self.channel == "gumbel" else "temperature": f"{self.channel}"}
