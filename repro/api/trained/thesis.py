"""The agents of the colour and word-order games."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from repro.agents import Choose, Message, Translator
from repro.api.sampler import Messages
from repro.api.trained.modules import (
    Agents,
    TrainedReceiver,
    as_symbols,
    as_tensor,
    fresh_draw,
    restore,
)
from repro.errors import InputError
from repro.games.colour.game import Listener, Speaker
from repro.language.word_order import SYMBOLS
from repro.train.run import Run


class _Namer(nn.Module):
    def __init__(self, speaker: Speaker, choose: Choose) -> None:
        super().__init__()
        self.speaker, self.choose = speaker, choose

    def forward(self, points: Any, sample: bool = False) -> Messages:
        """Words are numbered from 1."""
        logits = self.speaker(as_tensor(points).float()[None])
        said = self.choose(logits, fresh_draw(self.choose, logits.device) if sample else None)
        return Messages(
            said.symbol.T + 1, torch.ones_like(said.symbol[0]), said.log_prob[0], said.entropy[0]
        )


class _Pointer(TrainedReceiver):
    def scores(self, message: Message, candidates: Any) -> Tensor:
        if candidates is None or message.symbols.min() < 1:
            raise InputError("this receiver needs one word in each message, and candidates")
        points = as_tensor(candidates).float().expand(1, message.symbols.shape[1], -1, -1)
        found: Tensor = self.part(message.symbols[..., 0] - 1, points)
        return found


class _Translating(nn.Module):
    def __init__(self, part: Translator, max_len: int) -> None:
        super().__init__()
        self.part, self.max_len = part, max_len

    def forward(self, sequences: Any, sample: bool = False) -> Messages:
        source = as_symbols(sequences, len(SYMBOLS), self.max_len)
        said = self.part(
            source, self.max_len, fresh_draw(self.part, source.device) if sample else None
        )
        return Messages(*(field[0] for field in said[:4]))


def colour_agents(run: Run, weights: Mapping[str, Tensor]) -> Agents:
    s = run.settings
    parts = {"speaker": Speaker(s), "choose": Choose(), "listener": Listener(s)}
    speaker, choose, listener = (
        restore(p, name, weights, s.precision) for name, p in parts.items()
    )
    return Agents([_Namer(speaker, choose)], [_Pointer(listener, s.alphabet + 1, 1)])


def word_order_agents(run: Run, weights: Mapping[str, Tensor]) -> Agents:
    """One network is both."""
    s = run.settings
    part = Translator(len(SYMBOLS), s.hidden, attention=s.attention)
    both = _Translating(restore(part, "agent", weights, s.precision), s.max_len)
    agents = Agents([both], [both])
    agents.labels = {"symbol": SYMBOLS}
    return agents
