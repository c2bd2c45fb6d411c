"""Choices from logits."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from repro.agents.draws import Draw
from repro.agents.parts import Part
from repro.agents.shapes import require_shape
from repro.agents.sizes import values_of
from repro.ops.choose import choose, choose_each, relax


class Guess(NamedTuple):
    """Each has the targets' shape. If impatient, the first two are means over the message."""

    cross_entropy: Tensor
    entropy: Tensor
    choice: Tensor
    correct: Tensor


class Chosen(NamedTuple):
    symbol: Tensor  # [runs, batch], or [runs, batch, draws]
    policy: Tensor  # [runs, batch, options] log-probabilities
    entropy: Tensor  # [runs, batch]

    @property
    def log_prob(self) -> Tensor:
        """Of each symbol."""
        drawn = self.symbol.view(*self.entropy.shape, -1)
        return self.policy.gather(2, drawn).view_as(self.symbol)


class Choose(Part):
    """Samples from logits [runs, batch, options], or without a draw takes the argmax."""

    def forward(self, logits: Tensor, draw: Draw | None = None, draws: int = 1) -> Chosen:
        require_shape("logits", logits, self.runs, "batch", "options")
        uniforms = draw.uniform(logits.shape[1], draws) if draw else None
        symbols, policy, entropy = choose(logits, uniforms, self.engine.backend)
        return Chosen(symbols.squeeze(2), policy, entropy)

    def gumbel(
        self,
        logits: Tensor,
        draw: Draw | None,
        temperature: float | Tensor = 1.0,
        hard: bool = False,
    ) -> Tensor:
        """A relaxed one-hot sample. If `hard`, it is one-hot with the relaxed one's gradient."""
        if isinstance(temperature, Tensor) and temperature.dim() == 2:  # as a PerRun setting is
            temperature = temperature[..., None]
        noisy = logits + draw.gumbel(*logits.shape[1:]) if draw else logits
        require_shape("logits", noisy, self.runs, "batch", "options")
        return relax(noisy / temperature, hard, self.engine.backend)


class Classifier(Part):
    """Guesses each attribute, from logits [runs, batch, values] that lie end to end."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.values = values_of(shape)
        self.firsts = torch.tensor([0, *self.values[:-1]]).cumsum(0)

    def forward(self, logits: Tensor, targets: Tensor) -> Guess:
        require_shape("logits", logits, self.runs, "batch", sum(self.values))
        require_shape("the targets", targets, *logits.shape[:2], len(self.values))
        choice, policy, entropy = choose_each(logits, self.values, self.engine.backend)
        return Guess(-policy.gather(2, targets + self.firsts), entropy, choice, choice == targets)
