"""A sender and a receiver that attend to a message's earlier symbols."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from repro.agents.draws import Draw
from repro.agents.parts import Linear, Part
from repro.agents.sender import Speaking
from repro.agents.sizes import require_sizes
from repro.errors import InputError
from repro.ops.attend import attend
from repro.ops.receive import is_live, last_of
from repro.ops.send import Message, NextLogits, Sending, mix_step_by_step, step_by_step

WIDENING = 2  # of the feed-forward layer


def positions(count: int, width: int) -> Tensor:
    """[count, width] sines and cosines, interleaved."""
    rates = 10_000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(count)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width].float()


class Block(Part):
    """Each half normalises its input. The next map makes a learned scale and shift needless."""

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = Linear(hidden, 3 * hidden), Linear(hidden, hidden)
        self.up, self.down = Linear(hidden, WIDENING * hidden), Linear(WIDENING * hidden, hidden)

    def forward(self, x: Tensor, past: list[Tensor]) -> Tensor:
        """[runs, batch, positions, hidden]. `past` has earlier positions, and gains these."""
        past.append(self.project(_normalised(x)))
        x = x + self.merge(attend(past, self.heads, self.engine.backend))
        result: Tensor = x + self.down(self.up(_normalised(x)).relu())
        return result


class Transformer(Part):
    def __init__(self, alphabet: int, max_len: int, hidden: int, layers: int, heads: int) -> None:
        super().__init__()
        require_sizes(alphabet=alphabet, max_len=max_len, hidden=hidden)
        if hidden % heads:
            raise InputError(f"heads must divide the hidden size, {hidden}, and is {heads}")
        self.alphabet, self.positions = alphabet, positions(max_len, hidden)
        self.embedding = Linear(alphabet, hidden)  # of one-hots, so that it takes mixtures too
        self.blocks = nn.ModuleList(Block(hidden, heads) for _ in range(layers))

    def embed(self, symbols: Tensor) -> Tensor:
        """Scaled to start with a variance of 1."""
        if not symbols.is_floating_point():
            blank = self.positions.new_zeros(*symbols.shape, self.alphabet)
            symbols = blank.scatter_(-1, symbols[..., None], 1)
        embedded: Tensor = self.embedding(symbols) * (1.5 * self.alphabet) ** 0.5
        return embedded

    def forward(self, x: Tensor, pasts: list[list[Tensor]]) -> Tensor:
        first = len(pasts[0])
        x = x + self.positions[first : first + x.shape[2]]
        for block, past in zip(self.blocks, pasts, strict=True):
            x = block(x, past)
        return _normalised(x)


class TransformerSender(Speaking):
    """As a `Sender` of floats [runs, batch, inputs], whose map is added at every position."""

    def __init__(
        self,
        inputs: int,
        alphabet: int,
        max_len: int,
        hidden: int,
        *,
        layers: int = 1,
        heads: int = 4,
        fixed_length: bool = False,
    ) -> None:
        super().__init__()
        self.alphabet, self.how = alphabet, Sending(max_len, never_end=fixed_length)
        self.start, self.out = Linear(inputs, hidden), Linear(hidden, alphabet)
        self.transformer = Transformer(alphabet, max_len, hidden, layers, heads)

    def forward(
        self,
        inputs: Tensor,
        draw: Draw | None = None,
        *,
        given: Tensor | None = None,
        keep_policy: bool = False,
    ) -> Message:
        uniforms, next_logits = self._uniforms(inputs, draw, given), self._next_logits(inputs)
        return step_by_step(
            next_logits, self.how, self.engine.backend, uniforms, given, keep_policy
        )

    def gumbel(
        self, inputs: Tensor, draw: Draw, temperature: float | Tensor = 1.0, hard: bool = False
    ) -> Tensor:
        relaxing = self._relaxing(inputs, draw, temperature, hard)
        return mix_step_by_step(self._next_logits(inputs), self.how, self.engine.backend, relaxing)

    def _next_logits(self, inputs: Tensor) -> NextLogits:
        meant, pasts = self.start(inputs), [list[Tensor]() for _ in self.transformer.blocks]

        def next_logits(said: Tensor | None) -> Tensor:
            x = meant if said is None else meant + self.transformer.embed(said)
            logits: Tensor = self.out(self.transformer(x.unsqueeze(2), pasts).squeeze(2))
            return logits

        return next_logits


class TransformerReceiver(Part):
    """As a `Receiver` with no head."""

    def __init__(
        self, alphabet: int, max_len: int, hidden: int, *, layers: int = 1, heads: int = 4
    ) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.transformer = Transformer(alphabet, max_len, hidden, layers, heads)

    def forward(self, message: Message | Tensor) -> Tensor:
        return self.states(message)

    def states(self, message: Message | Tensor, every_position: bool = False) -> Tensor:
        pasts = [list[Tensor]() for _ in self.transformer.blocks]
        if isinstance(message, Tensor):
            every: Tensor = self.transformer(self.transformer.embed(message), pasts)
            return every if every_position else every[:, :, -1]
        live = is_live(message.symbols, message.lengths)
        every = self.transformer(self.transformer.embed(message.symbols.where(live, 0)), pasts)
        return (
            every.where(live[..., None], 0) if every_position else last_of(every, message.lengths)
        )


def _normalised(x: Tensor) -> Tensor:
    return layer_norm(x, x.shape[-1:])
