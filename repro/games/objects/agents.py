"""The game's agents, and the objects as they see them."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from repro.agents import (
    Affine,
    Choose,
    Classifier,
    Linear,
    Lookup,
    Message,
    Part,
    Receiver,
    Sender,
    TransformerReceiver,
    TransformerSender,
    Vectors,
)
from repro.data.objects.objects import Objects, Schema
from repro.games.objects.settings import ObjectsSettings

CLOSE_ENOUGH = 0.5  # standard deviations, as the root mean square of a guess's errors


def sender_for(s: ObjectsSettings, schema: Schema) -> Sender | TransformerSender:
    (cell, hidden), width = s.agent("sender"), sum(schema.values) + schema.width
    sizes, fixed = (s.full_alphabet, s.max_len, hidden), s.fixed_length
    if cell == "transformer":
        return TransformerSender(width, *sizes, layers=s.layers, heads=s.heads, fixed_length=fixed)
    start = (
        Lookup(schema.values, hidden, spread=None if s.starts_as_egg else 1.0)
        if _looks_up(s, schema)
        else Affine(width, hidden)
    )
    return Sender(
        start,
        *sizes,
        cell,
        embedding=s.sender_embedding,
        fixed_length=fixed,
        start_scale=0.01 if s.starts_as_egg else 1,
    )


class Feedforward(Part):
    """Reads a message's symbols as one-hots, end to end."""

    def __init__(self, alphabet: int, max_len: int, hidden: int) -> None:
        super().__init__()
        self.alphabet, self.layer = alphabet, Linear(alphabet * max_len, hidden)

    def states(self, message: Message | Tensor, every_position: bool = False) -> Tensor:
        if isinstance(message, Message):
            blank = self.layer.flat.new_zeros(*message.symbols.shape, self.alphabet)
            message = blank.scatter_(3, message.symbols[..., None], 1)
        return leaky_relu(self.layer(message.flatten(2)))


class Listener(Part):
    """Its state gives a score to each value of a category, and a vector for the quantities.

    To reconstruct, those are its guess. To discriminate, their dot product with a candidate is.
    """

    def __init__(self, s: ObjectsSettings, schema: Schema) -> None:
        super().__init__()
        (cell, hidden), alphabet = s.agent("receiver"), s.full_alphabet
        self.reader: Receiver | TransformerReceiver | Feedforward
        if cell == "transformer":
            sizes = alphabet, s.max_len, hidden
            self.reader = TransformerReceiver(*sizes, layers=s.layers, heads=s.heads)
        elif cell == "feedforward":
            self.reader = Feedforward(alphabet, s.max_len, hidden)
        else:
            self.reader = Receiver(None, alphabet, hidden, cell, embedding=s.receiver_embedding)
        values, width = to_guess(s, schema)
        self.categories = Linear(hidden, sum(values)) if values else None
        self.quantities = Linear(hidden, width) if width else None


class World(Part):
    """Objects by their rows. In what it takes and gives, Q is the positions that guess."""

    def __init__(self, s: ObjectsSettings, objects: Objects) -> None:
        super().__init__()
        schema = objects.schema
        self.codes, self.numbers = (
            Vectors(torch.from_numpy(objects.codes)),
            Vectors(torch.from_numpy(objects.numbers)),
        )
        self.firsts = torch.tensor([0, *schema.values]).cumsum(0)[:-1]
        self.one_hots, self.looks_up = sum(schema.values), _looks_up(s, schema)
        self.discriminates, self.point = s.task == "discriminate", Choose()
        values, _ = to_guess(s, schema)
        self.classifier, self.answers = Classifier(values) if values else None, self.codes
        if _names_classes(s) and objects.classes is not None:
            self.answers = Vectors(torch.from_numpy(objects.classes)[:, None])

    def inputs(self, rows: Tensor) -> Tensor:
        return self.codes.forward(rows) if self.looks_up else self.features(rows)

    def features(self, rows: Tensor) -> Tensor:
        """One-hots, and then numbers."""
        numbers: Tensor = self.numbers(rows)
        if not self.one_hots:
            return numbers
        places = self.codes(rows) + self.firsts
        one_hots = numbers.new_zeros(*rows.shape, self.one_hots).scatter_(-1, places, 1)
        return torch.cat([one_hots, numbers], dim=-1) if numbers.shape[-1] else one_hots

    def judge(self, listener: Listener, states: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        """[runs, batch, Q] costs and successes, for states [runs, batch, Q, hidden]."""
        if not self.discriminates:
            return self._reconstruct(listener, states, shown)
        scores = self.scores(listener, states, shown)
        cost = -self.point(scores.flatten(1, 2)).policy[..., 0].view(scores.shape[:3])
        # The target is first, so it gets only its share of a tie.
        is_best = scores.detach() == scores.detach().amax(3, keepdim=True)
        return cost, is_best[..., 0] / is_best.sum(3)

    def scores(self, listener: Listener, states: Tensor, shown: Tensor) -> Tensor:
        """[runs, batch, Q, K] for candidates [runs, batch, K]."""
        terms: list[Tensor] = []
        if listener.categories:
            places = (self.codes(shown) + self.firsts).flatten(2).unsqueeze(2)
            each = listener.categories(states).gather(3, places.expand(*states.shape[:3], -1))
            terms.append(each.unflatten(3, (shown.shape[2], -1)).sum(4))
        if listener.quantities:
            queries = listener.quantities(states)
            terms.append(self.numbers.match(queries, shown) * queries.shape[3] ** -0.5)
        return sum(terms[1:], terms[0])

    def _reconstruct(
        self, listener: Listener, states: Tensor, shown: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The cost is a mean over columns, of cross-entropies and of halved squared errors."""
        costs, successes, columns, each = [], [], 0, states.shape[:3]
        if listener.categories and self.classifier:
            answers = self.answers(shown).expand(*each, -1).flatten(1, 2)
            guess = self.classifier(listener.categories(states).flatten(1, 2), answers)
            costs.append(guess.cross_entropy.sum(2).view(each))
            columns += answers.shape[2]
            successes.append(guess.correct.all(2).view(each))
        if listener.quantities:
            errors = listener.quantities(states) - self.numbers(shown)[..., :-1]
            squares = (errors * errors).sum(3)
            costs.append(squares / 2)
            columns += errors.shape[3]
            successes.append(squares.detach() < errors.shape[3] * CLOSE_ENOUGH**2)
        return sum(costs[1:], costs[0]) / columns, (successes[0] & successes[-1]).float()


def _looks_up(s: ObjectsSettings, schema: Schema) -> bool:
    return not schema.width and s.agent("sender")[0] != "transformer"


def _names_classes(s: ObjectsSettings) -> bool:
    return s.task == "reconstruct" and s.target == "class"


def to_guess(s: ObjectsSettings, schema: Schema) -> tuple[list[int], int]:
    """Each category's number of values, and the number of quantities."""
    if _names_classes(s):
        return [len(schema.classes)], 0
    return schema.values, schema.width if s.task == "discriminate" else len(schema.means)
