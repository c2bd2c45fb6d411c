"""A game's settings. They load no torch, so that a mistake in them is refused at once."""

from collections.abc import Hashable
from functools import cache
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Precision = Literal["float32", "bfloat16"]

T = TypeVar("T")
_PER_RUN = "per run"

# Runs that differ only in such settings train together. The game then sees a tensor [runs, 1],
# or for text a tuple.
PerRun = Annotated[T, _PER_RUN]


class BareSettings(BaseModel):
    """Defaults are part of every run's identity: once released, they never change."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    def cohort_key(self) -> Hashable:
        """Runs with equal keys can be trained as one cohort."""
        return tuple(self.model_dump(exclude=per_run_names(type(self))).values())

    def unused(self) -> dict[str, str]:
        """The settings that can change nothing here, each with the cause."""
        return {}


class Settings(BareSettings):
    epochs: int = Field(default=20, ge=1, le=1_000_000)
    """Each ends with `evaluate`."""
    steps_per_epoch: int = Field(default=200, ge=1, le=1_000_000)
    batch_size: int = Field(default=128, ge=1, le=1 << 20)
    learning_rate: PerRun[float] = Field(default=3e-3, gt=0, le=1e30)
    """It is `PerRun`."""
    precision: Precision = "bfloat16"
    """Or `float32`. See [precision](performance.md#precision)."""


@cache
def per_run_names(kind: type[BareSettings]) -> set[str]:
    return {name for name, field in kind.model_fields.items() if _PER_RUN in field.metadata}
