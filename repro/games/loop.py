"""Drives any training in short stretches, so that it can report, save and stop between them."""

import time
from typing import Protocol

import torch

from repro.games.protocol import Stopped, Workshop

STRETCH_SECONDS = 0.5
SAVE_SECONDS = 30.0


class Training(Protocol):
    step: int
    total_steps: int

    def advance(self, at_most: int) -> None:
        """Take one step or more. The result must not depend on how the steps are divided."""

    def save(self) -> None: ...


def drive(training: Training, workshop: Workshop) -> None:
    stretch, saved_at = 1, time.monotonic()
    while training.step < training.total_steps:
        if workshop.stop.is_set():
            training.save()
            raise Stopped
        if time.monotonic() - saved_at > SAVE_SECONDS:
            training.save()
            saved_at = time.monotonic()

        before, started = training.step, time.monotonic()
        training.advance(min(stretch, training.total_steps - before))
        wait_for(workshop.engine.device)
        taken = training.step - before
        pace = taken / max(time.monotonic() - started, 1e-6)
        stretch = max(1, min(int(pace * STRETCH_SECONDS), 8 * stretch))
        workshop.on_steps(taken)


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
