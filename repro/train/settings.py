"""A game's settings."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Annotated, Any, TypeVar

import torch
from pydantic import BaseModel, ConfigDict, Field

from repro.ops.layout import Precision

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
        return tuple(self.model_dump(exclude=_per_run_names(type(self))).values())

    def unused(self) -> dict[str, str]:
        """The settings that can change nothing here, each with the cause."""
        return {}


class Settings(BareSettings):
    epochs: int = Field(default=20, ge=1, le=1_000_000)
    steps_per_epoch: int = Field(default=200, ge=1, le=1_000_000)
    batch_size: int = Field(default=128, ge=1, le=1 << 20)
    learning_rate: PerRun[float] = Field(default=3e-3, gt=0, le=1e30)
    precision: Precision = "bfloat16"


def for_cohort(each: Sequence[BareSettings]) -> Any:
    """The first run's settings, with every run's values of those that are `PerRun`."""
    stacked: dict[str, object] = {}
    for name in _per_run_names(type(each[0])):
        values = tuple(getattr(settings, name) for settings in each)
        stacked[name] = values if isinstance(values[0], str) else torch.tensor(values)[:, None]
    return each[0].model_copy(update=stacked)


@cache
def _per_run_names(kind: type[BareSettings]) -> set[str]:
    return {name for name, field in kind.model_fields.items() if _PER_RUN in field.metadata}
