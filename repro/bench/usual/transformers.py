"""Transformer agents, as they are usually written: the sender reads its whole prefix each step."""

import torch
from torch import Tensor, nn

from repro.agents.transformer import WIDENING, positions


class UsualStack(nn.Module):
    positions: Tensor

    def __init__(self, hidden: int, max_len: int, layers: int, heads: int) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(
            hidden, heads, WIDENING * hidden, dropout=0, batch_first=True, norm_first=True
        )
        self.stack = nn.TransformerEncoder(layer, layers, nn.LayerNorm(hidden), False)
        self.register_buffer("positions", positions(max_len, hidden))

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        """As a recurrent layer's."""
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device)
        return self.stack(x + self.positions[: x.shape[1]], mask, is_causal=True), None


class UsualPrefixCell(nn.Module):
    """Its state is the input's map, and the prefix."""

    def __init__(self, stack: UsualStack) -> None:
        super().__init__()
        self.stack = stack

    def forward(self, fed: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        meant, *prefix = state[1:] or state
        prefix.append(meant + fed)
        return self.stack(torch.stack(prefix, dim=1))[0][:, -1], meant, *prefix
