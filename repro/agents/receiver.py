"""The receiver, and its heads."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from repro.agents.choice import Guess
from repro.agents.parts import Layer
from repro.agents.shapes import require_shape
from repro.agents.sizes import Shape, cell_named, require_same_hidden, require_sizes, values_of
from repro.errors import InputError
from repro.ops import receive
from repro.ops.cells import recurrent_weights
from repro.ops.layout import affine_weights
from repro.ops.precision import affine
from repro.ops.send import Message


@dataclass(frozen=True)
class Classify:
    """Guesses each attribute, and gives a `Guess`. `shape` is as a `Lookup`'s."""

    hidden: int
    shape: Shape
    impatient: bool = False  # it guesses after every symbol


@dataclass(frozen=True)
class Compare:
    """Scores candidates [runs, batch, K, hidden], which an `encoder` may first make."""

    encoder: nn.Module | None = None


class Receiver(Layer):
    """A recurrent cell that reads a message, and a head. Without one it gives its last state."""

    def __init__(
        self,
        head: Classify | Compare | None,
        alphabet: int,
        hidden: int,
        cell: str = "lstm",
        *,
        embedding: int | None = None,
    ) -> None:
        require_sizes(alphabet=alphabet, hidden=hidden)
        if not isinstance(head, Classify | Compare | None):
            raise InputError("a Receiver's head is Classify, Compare, or None for its last state")
        weights = recurrent_weights(alphabet, embedding or hidden, hidden, cell_named(cell))
        values = values_of(head.shape) if isinstance(head, Classify) else ()
        if isinstance(head, Classify):
            require_same_hidden(head, head.hidden, hidden)
            weights |= affine_weights("out", hidden, sum(values))
        super().__init__(weights, cell_named(cell))
        self.encoder = getattr(head, "encoder", None)
        self._compares = isinstance(head, Compare)
        self._classify = head if isinstance(head, Classify) else None
        self.alphabet, self.values, self._hidden = alphabet, values, hidden

    def forward(self, message: Message, shown: Tensor | None = None) -> Any:
        """`shown` are the targets to classify, or the candidates to compare."""
        if (shown is None) != (self._classify is None and not self._compares):
            raise InputError(
                "a Receiver takes targets or candidates if, and only if, it has a head"
            )
        if shown is None:
            return self.states(message)
        heard = self._hearing(message)
        if self._classify:
            return self._guess(message, shown, self._classify)
        candidates = shown if self.encoder is None else self.encoder(shown)
        require_shape("the candidates", candidates, *heard[2].shape, "K", self._hidden)
        return receive.compare(*heard, candidates.float())

    def states(self, message: Message | Tensor, every_position: bool = False) -> Tensor:
        """[runs, batch, hidden]; or [runs, batch, max_len, hidden], with zeros after the end.

        Relaxed samples are read to `max_len`.
        """
        if isinstance(message, Message):
            return receive.states(*self._hearing(message), every_position)
        require_shape("relaxed samples", message, self.runs, "batch", "max_len", self.alphabet)
        lengths = message.new_full(message.shape[:2], message.shape[2], dtype=torch.int64)
        return receive.states(self.flat, message, lengths, self.spec, every_position)

    def carry(
        self, symbols: Tensor, lengths: Tensor, first: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Every state, and the last one, which can be the `first` of another call or receiver."""
        require_shape("the symbols", symbols, self.runs, "batch", "steps")
        return receive.carry(self.flat, symbols, lengths, self.spec, first)

    def logits(self, message: Message) -> Tensor:
        """A `Classify` head's, with the attributes' values end to end."""
        return affine(self.weights, "out", self.states(message), self.precision)

    def _guess(self, message: Message, targets: Tensor, head: Classify) -> Guess:
        is_single = isinstance(head.shape, int)
        attributes = [] if is_single else [len(self.values)]
        require_shape("the targets", targets, *message.lengths.shape, *attributes)
        if targets.is_floating_point():
            raise InputError(f"the targets must be whole numbers, not {targets.dtype}")
        columns = targets.long().unsqueeze(2) if is_single else targets.long()
        found = receive.classify(*self._hearing(message), columns, self.values, head.impatient)
        cross_entropy, entropy, choice = (x.squeeze(2) for x in found) if is_single else found
        return Guess(cross_entropy, entropy, choice, choice == targets)

    def _hearing(self, message: Message) -> tuple[Tensor, Tensor, Tensor, Any]:
        if not isinstance(message, Message):
            raise InputError("a Receiver's head takes a Message; give relaxed samples to `states`")
        symbols, lengths = message.symbols, message.lengths
        require_shape("a message's symbols", symbols, self.runs, "batch", "max_len")
        require_shape("a message's lengths", lengths, self.runs, symbols.shape[1])
        return self.flat, symbols, lengths, self.spec
