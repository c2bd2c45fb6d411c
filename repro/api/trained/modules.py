"""Trained agents without the run axis. A game's own kinds say how they take their inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from repro.agents import Draw, Layer, Message, Part
from repro.api.sampler import Messages
from repro.errors import InputError
from repro.ops.backend import Engine, choose_engine
from repro.ops.send import END, lengths_of
from repro.settings import Precision


class TrainedSender(nn.Module):
    def __init__(self, part: Any) -> None:
        super().__init__()
        self.part, self.max_len = part, part.how.max_len

    def forward(self, inputs: Any, sample: bool = False) -> Messages:
        """Greedy, or sampled by torch's generator."""
        shown = self.encode(inputs)
        draw = fresh_draw(self.part, shown.device) if sample else None
        return Messages(*(field[0] for field in self.part(shown, draw)[:4]))

    def encode(self, inputs: Any) -> Tensor:
        """With the run axis."""
        return as_tensor(inputs)[None]


class TrainedReceiver(nn.Module):
    def __init__(self, part: Any, alphabet: int, max_len: int, values: Sequence[int] = ()) -> None:
        super().__init__()
        self.part, self.alphabet, self.max_len, self.values = part, alphabet, max_len, list(values)

    def forward(self, messages: Any, candidates: Any = None) -> Tensor:
        """[batch, K] logits of the candidates; or without any, of each attribute's values."""
        symbols = as_symbols(messages, self.alphabet, self.max_len)
        return self.scores(
            Message(symbols, lengths_of(symbols), *torch.zeros(2, 1, 1)), candidates
        )[0]

    def guess(self, messages: Any, candidates: Any = None) -> Tensor:
        """[batch] the best candidate or value; or [batch, attributes], if there are several."""
        scores = self(messages, candidates)
        if candidates is not None:
            return torch.argmax(scores, 1)
        if not self.values:
            raise InputError("this receiver guesses no category")
        each = scores[:, : sum(self.values)].split(self.values, dim=1)
        return torch.stack([own.argmax(1) for own in each], dim=1).squeeze(1)

    def scores(self, message: Message, candidates: Any) -> Tensor:
        """With the run axis."""
        if self.values and candidates is None:
            found: Tensor = self.part.logits(message)
        elif self.values:
            raise InputError("this receiver classifies, and takes no candidates")
        else:
            found = self.part(
                message, *([] if candidates is None else [as_tensor(candidates)[None]])
            )
        return found


class Agents(nn.Module):
    """At the run's reported epoch, on the CPU, and frozen."""

    def __init__(self, senders: Sequence[nn.Module], receivers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.senders, self.receivers = nn.ModuleList(senders), nn.ModuleList(receivers)
        self.labels: dict[str, list[str]] = {}  # of each attribute's values, if they have any
        self.requires_grad_(False)

    @property
    def sender(self) -> nn.Module:
        return self.senders[0]

    @property
    def receiver(self) -> nn.Module:
        return self.receivers[0]

    def describe(self, thing: Any) -> list[int]:
        """The sender's likeliest symbols, without the end mark."""
        return [symbol for symbol in self.sender([thing]).symbols[0].tolist() if symbol != END]

    def choose(self, message: Sequence[int], things: Any) -> list[float]:
        """The receiver's probability for each."""
        if isinstance(things, str) or len(things) == 0:
            raise InputError("choose takes a list of one or more candidates")
        if END in message:
            raise InputError(f"choose takes symbols without the end mark, {END}")
        scores: Tensor = self.receiver([list(message)], [things])
        return scores[0].softmax(0).tolist()


def as_symbols(messages: Any, alphabet: int, max_len: int) -> Tensor:
    """[1, batch, max_len]"""
    symbols = messages.symbols if isinstance(messages, Messages) else messages
    if isinstance(symbols, list | tuple) and all(isinstance(m, list | tuple) for m in symbols):
        symbols = [[*m, *[END] * (max_len - len(m))] for m in symbols]
    symbols = as_tensor(symbols)
    if symbols.dim() != 2 or symbols.is_floating_point():
        raise InputError(
            f"messages must be whole numbers [batch, steps], not {list(symbols.shape)}"
        )
    if symbols[:, max_len:].any() or symbols.min() < 0 or symbols.max() >= alphabet:
        raise InputError(f"a message has up to {max_len} symbols, each from 1 to {alphabet - 1}")
    return nn.functional.pad(symbols.long(), (0, max_len - symbols.shape[1]))[None]


def fresh_draw(part: Part, device: torch.device) -> Draw:
    """Keyed by torch's generator."""
    key = torch.randint(1 << 32, (1, 2), device=device)
    return Draw(key, key.new_zeros(()), [0], part.engine.backend)("symbols")


def as_tensor(values: Any) -> Tensor:
    try:
        found = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"an array of numbers is wanted here, and not {values!r:.60}") from error
    if found.numel() == 0:
        raise InputError("the batch is empty")
    return found.float() if found.is_floating_point() else found


def cpu_engine() -> Engine:
    with torch.inference_mode(False):
        return choose_engine(torch.device("cpu"))


def restore(part: nn.Module, name: str, weights: Mapping[str, Tensor], precision: Precision) -> Any:
    """Gives the part's layers their saved weights, for one run. It loads no pictures."""
    for path, own in part.named_modules(prefix=name):
        if isinstance(own, Layer):
            rows = (weights[f"{path}.{weight}"].flatten() for weight in own.layout.weights)
            own.flat = nn.Parameter(torch.cat(list(rows))[None])
            Layer.bind(own, 1, cpu_engine(), precision)
        elif isinstance(own, Part):
            own.bind(1, cpu_engine(), precision)
    return part
