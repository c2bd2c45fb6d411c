"""One symbol from logits."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import one_hot

from repro.agents.draws import Draw
from repro.agents.parts import Part
from repro.agents.shapes import require_shape
from repro.ops.choose import choose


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
        chosen = self.forward(noisy / temperature)
        relaxed = chosen.policy.exp()
        return (
            one_hot(chosen.symbol, logits.shape[2]) + (relaxed - relaxed.detach())
            if hard
            else relaxed
        )
