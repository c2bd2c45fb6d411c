"""The game's settings."""

from typing import Self

from pydantic import Field, model_validator

from repro.language import word_order
from repro.language.word_order import FIXED_ORDERS, Language, has_dependencies
from repro.settings import PerRun, Settings


class WordOrderSettings(Settings):
    language: Language = "forward"
    markers: bool = True
    """Only a fixed order can do without."""
    segments: int = Field(default=5, ge=2, le=word_order.MOST_SEGMENTS)
    """The most in a path."""
    generation: int = Field(default=0, ge=0, le=100)
    """Each learns from the one before."""
    hidden: int = Field(default=20, ge=1, le=800)
    attention: bool = True
    utterances: int = Field(default=20, ge=1, le=1000)
    """For each path of a batch. A fixed order has only one to give."""
    max_len: int = Field(default=30, ge=2, le=64)
    """Steps of decoding."""
    evaluation_paths: int = Field(default=10_000, ge=1)
    """The most validation paths."""
    epochs: int = Field(default=200, ge=1, le=1_000_000)
    steps_per_epoch: int = Field(default=2215, ge=1, le=1_000_000)
    """One pass over the paths of 5 segments, drawn with replacement. So `paper`'s speeds are
    coarse."""
    batch_size: int = Field(default=32, ge=1, le=4096)
    """The paper also tried 16 and 64."""
    learning_rate: PerRun[float] = Field(default=1e-3, gt=0, le=1e30)
    patience: int = Field(default=5, ge=1)
    """A run stops once neither role has improved for so many epochs. Its speed then counts its best
    accuracy for the rest."""

    @model_validator(mode="after")
    def _can_be_spoken(self) -> Self:
        if not self.markers and self.language not in FIXED_ORDERS:
            raise ValueError(f"the {self.language} language needs its markers")
        if self.max_len < (
            needed := 13 if has_dependencies(self.language) else 3 * self.segments + 1
        ):
            raise ValueError(f"max_len must be at least {needed}, to say the longest path")
        return self

    def unused(self) -> dict[str, str]:
        return {"segments": self.language} if has_dependencies(self.language) else {}
