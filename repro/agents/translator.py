"""A sequence-to-sequence network with attention."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from repro.agents.choice import Choose
from repro.agents.draws import Draw
from repro.agents.parts import Layer, Linear, Part
from repro.agents.receiver import Receiver
from repro.ops.attend import consult
from repro.ops.layout import Weight
from repro.ops.receive import is_live
from repro.ops.send import Message, Sending, lengths_of, step_by_step


class _Read(NamedTuple):
    states: Tensor
    lengths: Tensor


class Translator(Part):
    """Sequences are [runs, batch, steps], ended and padded by 0.

    The decoder starts from the encoder's last state. The encoder's embedding is also the output
    layer's matrix.
    """

    def __init__(
        self, alphabet: int, hidden: int, cell: str = "lstm", attention: bool = True
    ) -> None:
        super().__init__()
        self.alphabet, self.choose = alphabet, Choose()
        self.encoder = Receiver(None, alphabet, hidden, cell)
        self.decoder = Receiver(None, alphabet + 1, hidden, cell)  # the last symbol is the start
        self.merge = Linear(2 * hidden, hidden) if attention else None
        self.out = Layer({"bias": Weight((alphabet,), hidden)})

    def forward(self, source: Tensor, max_len: int, draw: Draw | None = None) -> Message:
        """Samples with a draw, and otherwise is greedy."""
        (read, state), ones = self._encode(source), torch.ones_like(source[..., 0])

        def next_logits(said: Tensor | None) -> Tensor:
            nonlocal state
            fed = ones * self.alphabet if said is None else said
            states, state = self.decoder.carry(fed.unsqueeze(2), ones, state)
            return self._logits(states, read).squeeze(2)

        uniforms = draw.uniform(source.shape[1], max_len) if draw else None
        return step_by_step(
            next_logits, Sending(max_len), self.engine.backend, uniforms, None, False
        )

    def log_prob(self, source: Tensor, target: Tensor) -> Tensor:
        """[runs, batch]"""
        (read, state), lengths = self._encode(source), lengths_of(target)
        states, _ = self.decoder.carry(
            pad(target[..., :-1], (1, 0), value=self.alphabet), lengths, state
        )
        policy = self.choose(self._logits(states, read).flatten(1, 2)).policy
        each = policy.gather(2, target.flatten(1).unsqueeze(2)).view_as(target)
        return torch.sum(each * is_live(target, lengths), dim=2)

    def _encode(self, source: Tensor) -> tuple[_Read, Tensor]:
        lengths = lengths_of(source)
        states, last = self.encoder.carry(source, lengths)
        return _Read(states, lengths), last

    def _logits(self, states: Tensor, read: _Read) -> Tensor:
        if self.merge:
            both = torch.cat([consult(states, *read, self.engine.backend), states], dim=3)
            states = self.merge(both).tanh()
        return self.product(states, self.encoder.weights["embedding"].mT, self.out.flat)
