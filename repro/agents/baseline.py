"""REINFORCE's baseline."""

import torch
from torch import Tensor

from repro.agents.parts import Part
from repro.agents.shapes import require_shape
from repro.errors import InputError


class Baseline(Part):
    """Subtracts the mean of the last `window` batches, or with None of all earlier ones.

    It starts at 0, and remembers a batch only in training.
    """

    recent: Tensor
    batches: Tensor

    def __init__(self, window: int | None = 20) -> None:
        super().__init__()
        if window is not None and not (isinstance(window, int) and window > 0):
            raise InputError(f"a Baseline's window is a whole number from 1, or None, not {window}")
        self.window = window
        # Without a window it is their total, which float32 would soon stop adding to.
        self.register_buffer("recent", torch.zeros(window) if window else torch.zeros(1).double())
        self.register_buffer("batches", torch.zeros(1))

    def forward(self, values: Tensor) -> Tensor:
        """[runs, batch] less the baseline. No gradient passes."""
        require_shape("a Baseline's input", values, self.runs, "batch")
        values, recent, batches = values.detach().float(), self.recent, self.batches
        total = recent.sum(1, keepdim=True) if self.window else recent.float()
        advantage = values - total / batches.clamp(1, self.window)
        if self.training:
            mean = values.sum(1, keepdim=True) / values.shape[1]
            recent.copy_(torch.cat([recent[:, 1:], mean], 1)) if self.window else recent.add_(mean)
            batches.add_(1)
        return advantage
