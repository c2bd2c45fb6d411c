"""The fused sampling loop as an ordinary module."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from repro.agents.fusing import fused
from repro.errors import InputError
from repro.ops.send import Sending, send


class Messages(NamedTuple):
    symbols: Tensor  # [batch, max_len]; 0 is the end mark, and pads
    lengths: Tensor  # [batch] with the end mark, if there is one
    log_prob: Tensor  # [batch] summed over the message
    entropy: Tensor  # [batch] summed over the message


class FusedSpeaker(nn.Module):
    """An LSTM that samples messages in training mode, and takes the argmax in evaluation mode.

    `alphabet` counts the end mark. The embedding's last row is the start symbol.
    """

    def __init__(
        self, alphabet: int, embedding: int, hidden: int, max_len: int, force_end: bool = False
    ) -> None:
        super().__init__()
        self.max_len, self.force_end = max_len, force_end
        self.embedding = nn.Embedding(alphabet + 1, embedding)
        self.cell = nn.LSTMCell(embedding, hidden)
        self.out = nn.Linear(hidden, alphabet)

    def forward(
        self, h0: Tensor, c0: Tensor | None = None, given: Tensor | None = None
    ) -> Messages:
        """From states [batch, hidden]. With `given` [batch, max_len] it scores those symbols."""
        cell, dtype = self.cell, self.out.weight.dtype
        if h0.shape[1:] != (cell.hidden_size,) or (c0 is not None and c0.shape != h0.shape):
            shapes = " and ".join(str(list(x.shape)) for x in (h0, c0) if x is not None)
            raise InputError(f"h0 and c0 must be [batch, {cell.hidden_size}], not {shapes}")
        if given is not None and (
            given.shape != (len(h0), self.max_len) or given.is_floating_point()
        ):
            found = f"{given.dtype} {list(given.shape)}"
            raise InputError(f"given must be integers [{len(h0)}, {self.max_len}], not {found}")
        uniforms = None
        if given is None and self.training:
            uniforms = torch.rand(1, len(h0), self.max_len, device=h0.device)
        with fused(self.embedding.weight, cell, "lstm", "float32", self.out, given is not None) as (
            flat,
            spec,
        ):
            state = h0 if c0 is None else torch.cat([h0, c0], dim=1)
            symbols = None if given is None else given.long()[None]
            how = Sending(self.max_len, self.force_end)
            speech = send(flat, state.to(dtype)[None], spec, how, uniforms, symbols)
        return Messages(*(field.squeeze(0) for field in speech[:4]))
