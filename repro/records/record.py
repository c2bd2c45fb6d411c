"""The record format."""

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from repro.errors import ReproError, explain
from repro.files import atomic_write
from repro.records.plausibility import impossibilities

FORMAT = 2  # the first differs in its probe_*_cv, which repro/report/earlier.py takes again
SUFFIX = ".json.gz"
BY_EPOCH = "by_epoch/"  # begins the name of a series of scores

NO_PROFILE = "custom"  # that of a user's own game
# runs.csv has these for every game.
RESERVED_COLUMNS = "seed", "converged", "failed", "epoch", "profile", "id"

Value = bool | int | float | str

# What the first release did, where it had no setting to say so.
UNSAID_AT_FIRST: dict[str, dict[str, Value]] = {
    "signaling": {
        "precision": "float32",
        "encoder_activation": "none",
        "distinct_target": False,
        "pictures_version": 1,
    },
    "zipf": {
        "precision": "float32",
        "input_baseline": 0.0,
        "input_spread": 0.0,
        "settle_after": 0,
        "force_end": True,
        "min_epochs": 0,
    },
}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Provenance(_Part):
    version: str
    torch: str
    device: str
    backend: str
    cohort_size: int
    # The cohort's wall time, added up over restarts, and without pretraining.
    training_seconds: float
    evaluation_seconds: float


class Lexicon(_Part):
    """The messages of the reported epoch."""

    attributes: dict[str, list[str]]  # each attribute's values
    # A meaning (an index into each attribute's values), a message, and how often it was sent.
    entries: list[tuple[list[int], list[int], int]]


class Outcome(_Part):
    """What training found. It holds no trace of where or when it ran."""

    failed: bool  # the weights stopped being finite; `epochs` ends before that
    first_losses: list[float | None]
    epochs: dict[str, list[float | None]]  # each metric after each epoch
    reported_epoch: int | None  # counted from 1
    metrics: dict[str, float | None]  # at the reported epoch
    lexicon: Lexicon | None
    series: dict[str, list[float | None]] = {}  # measures with a value for each position, or rank


class Design(_Part):
    """What a run is, and which study it belongs to."""

    id: str
    game: str
    study: str
    profile: str
    axes: list[str]  # the settings that the study varies
    seed: int
    settings: dict[str, Value]

    @model_validator(mode="after")
    def _has_later_settings(self) -> Self:
        for name, value in UNSAID_AT_FIRST.get(self.game, {}).items():
            self.settings.setdefault(name, value)
        return self

    @property
    def label(self) -> str:
        return ", ".join([f"seed {self.seed}", *(f"{a}={self.settings[a]}" for a in self.axes)])


class Record(Design):
    format: Literal[1, 2] = 2
    outcome: Outcome
    provenance: Provenance


def write_record(record: Record, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(gzip.compress(record.model_dump_json().encode(), mtime=0))


def read_record(path: Path) -> Record:
    try:
        data = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        raise damaged(path, error) from error
    record = parse_record(data, path)
    named = path.name.removesuffix(SUFFIX)
    if named != record.id and re.fullmatch("[0-9a-f]{16}", named):
        raise damaged(path, f"it holds another run, {record.id}")
    return record


def parse_record(text: bytes, path: Path) -> Record:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ReproError(
            f"{path} has format {version}, and this repro reads up to {FORMAT}; upgrade repro"
        )
    try:
        record = Record.model_validate(data)
    except ValidationError as error:
        raise damaged(path, explain(error)) from error
    if problem := next(impossibilities(record), None):
        raise damaged(path, problem)
    return record


def damaged(path: Path, cause: object) -> ReproError:
    return ReproError(
        f"{path} is damaged ({cause}); move it away, and its run will be trained again"
    )
