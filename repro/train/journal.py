"""What one run's training has shown so far, and its checkpoint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel

from repro.errors import ReproError
from repro.records.checkpoint import read_arrays, saved_step, write_arrays
from repro.train.assembly import text_as_tensor, text_in
from repro.train.cohort import Snapshot

FIRST_LOSSES = 20


class Journal(BaseModel):
    first_losses: list[float | None] = []
    epochs: dict[str, list[float | None]] = {}
    reported_epoch: int | None = None  # counted from 1
    failed: bool = False
    stopped: bool = False  # by the game
    ended: bool = False  # it has failed, stopped early, or had all its epochs
    scores: dict[str, dict[int, float | None]] = {}  # each one's epochs
    logged: list[str] = []  # the names of what `play` gives
    training_seconds: float = 0
    evaluation_seconds: float = 0

    def note_epoch(self, number: int, row: Mapping[str, float], best: str | None) -> bool:
        """Whether it is now the epoch to report."""
        for name, value in row.items():
            self.epochs.setdefault(name, []).append(plain(value))
        if best and self.reported_epoch:
            before, now = (self.epochs[best][i] for i in (self.reported_epoch - 1, -1))
            if now is None or (before is not None and now <= before):
                return False
        self.reported_epoch = number
        return True


@dataclass
class Checkpoint:
    step: int = 0
    journal: Journal = field(default_factory=Journal)
    game: Snapshot = field(default_factory=dict)
    reported: Snapshot = field(default_factory=dict)  # the game's state at the reported epoch
    trainer: Snapshot = field(default_factory=dict)

    def save(self, path: Path) -> None:
        tensors = {"journal": text_as_tensor(self.journal.model_dump_json())}
        for group in "game", "reported", "trainer":
            tensors |= {f"{group}/{name}": t for name, t in getattr(self, group).items()}
        save_tensors(path, tensors, self.step)

    def on_host(self) -> "Checkpoint":
        """A copy, which training leaves alone."""
        groups = (
            {name: tensor.to("cpu", copy=True) for name, tensor in own.items()}
            for own in (self.game, self.reported, self.trainer)
        )
        return Checkpoint(self.step, self.journal.model_copy(deep=True), *groups)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Without a file, it is that of a run that has not begun."""
        if not path.exists():
            return cls()
        tensors = load_tensors(path)
        if "journal" not in tensors:
            raise ReproError(
                f"{path} is damaged (it has no journal); delete it to redo its training"
            )
        journal = Journal.model_validate_json(text_in(tensors.pop("journal")))
        found = cls(saved_step(path), journal)
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            getattr(found, group)[name] = tensor
        return found


def save_tensors(path: Path, tensors: Snapshot, step: int) -> None:
    write_arrays(path, {name: tensor.numpy(force=True) for name, tensor in tensors.items()}, step)


def load_tensors(path: Path) -> Snapshot:
    return {name: torch.from_numpy(array) for name, array in read_arrays(path).items()}


def plain(value: float) -> float | None:
    """The shortest decimal that identifies it as a float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return float(str(single)) if math.isfinite(single) else None
