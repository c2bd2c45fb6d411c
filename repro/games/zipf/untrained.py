"""What Speakers say, and how far apart Listeners hear messages, before any training."""

import itertools
import math
from collections import deque
from collections.abc import Sequence
from functools import cache
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from repro.agents import Draw, Lookup, Message, Sender
from repro.games.zipf.settings import UNTRAINED_SIZES, Channel, UntrainedSettings
from repro.language import codes
from repro.language.codes import Code
from repro.language.corpus import without_end_marks
from repro.ops import receive
from repro.ops.backend import Engine
from repro.ops.cells import recurrent_weights
from repro.ops.layout import Layout, Spec
from repro.ops.native import Backend
from repro.ops.uniform import make_keys
from repro.stopping import heed_stop
from repro.train import Evaluation, Game

LISTENERS, LISTENER_SIZE, EMBEDDING = 50, 100, 10

_RETRIES_AT_ONCE, _PATIENCE, _LARGE_BATCH = 4, 16, 1024
_STATES_AT_ONCE = 256


class Untrained(Game):
    """Nothing is learned: each step makes a Speaker, and notes its lengths."""

    built_in, settings, on_cpu = "zipf-untrained", UntrainedSettings, True
    lengths: Tensor

    def __init__(self, s: UntrainedSettings, draw: Draw) -> None:
        super().__init__()
        self.s = s
        self.register_buffer(
            "lengths", torch.zeros(2, len(UNTRAINED_SIZES), s.speakers, s.n_inputs)
        )

    def play(self, draw: Draw) -> dict[str, Tensor]:
        size, speaker = divmod(int(draw.step), self.s.speakers)
        for lengths, seed in zip(self.lengths, draw.seeds, strict=True):
            both = untrained_codes(self.s, UNTRAINED_SIZES[size], [seed, speaker], self.engine)
            lengths[:, size, speaker] = torch.from_numpy(np.array([*map(codes.lengths_of, both)]))
        return {}

    def measure(self, draw: Draw, evaluation: Evaluation) -> dict[str, object]:
        s, shares, found = self.s, codes.frequencies(self.s.n_inputs), dict[str, object]()
        for rule, by_size in zip(("any", "unique"), self.lengths[0].double().numpy(), strict=True):
            found[f"by_rank/{rule}"] = by_size.mean((0, 1)).round(3)
            for hidden, by_speaker in zip(UNTRAINED_SIZES, by_size, strict=True):
                found[f"l_type/{rule}/{hidden}"] = by_speaker.mean(1)
                found[f"l_token/{rule}/{hidden}"] = (by_speaker * shares).sum(1)
        channel = s.n_inputs, s.alphabet, s.max_len
        return found | reference_distances(*channel, s.listeners, draw.backend)


def zipf_speaker(
    s: Channel, hidden: int, embedding: int, force_end: bool = True, spread: float | None = None
) -> Sender:
    sizes = Lookup(s.n_inputs, hidden, spread), s.alphabet, s.max_len, hidden
    return Sender(*sizes, embedding=embedding, force_end=force_end, start_scale=0.01)


def code_of(message: Message) -> Code:
    """The first run's messages."""
    return without_end_marks(message.symbols[0].tolist())


@torch.no_grad()
def untrained_codes(s: Channel, hidden: int, seed: list[int], engine: Engine) -> tuple[Code, Code]:
    """One Speaker's first message for each input, and its first that no earlier input took."""
    key, speaker = ["untrained speaker", hidden, *seed], zipf_speaker(s, hidden, EMBEDDING)
    speaker.flat.data = speaker.initial(
        _draw(key, engine.backend)("weights").uniform(speaker.layout.size)
    )
    speaker.bind(1, engine, "float32")
    steps = itertools.count(1)

    def say(inputs: Sequence[int]) -> Code:
        draw = _draw(key, engine.backend, next(steps), "play")
        return code_of(speaker(torch.tensor([inputs]), draw("symbols")))

    first = say(range(s.n_inputs))
    offers = [[message] for message in first]
    order = codes.visiting_order(codes.frequencies(s.n_inputs), np.random.default_rng(seed))
    waiting, owners = deque(order), dict[tuple[int, ...], int]()
    failures = 0
    while waiting:
        message = next((m for m in offers[waiting[0]] if m not in owners), None)
        if message is not None:
            owners[message], failures = waiting.popleft(), 0
            continue
        # Every input that is sure to need another try has it now, which makes few, large batches.
        for rank in waiting:
            offers[rank] = [m for m in offers[rank] if m not in owners]
        stuck, failures = [rank for rank in waiting if not offers[rank]], failures + 1
        # Where few messages are left, a new one can take thousands of tries.
        more = 1 if failures < _PATIENCE else max(1, _LARGE_BATCH // len(stuck) // _RETRIES_AT_ONCE)
        stuck *= _RETRIES_AT_ONCE * more
        for rank, offer in zip(stuck, say(stuck), strict=True):
            offers[rank].append(offer)
    return first, sorted(owners, key=owners.__getitem__)


def listener_distance(heard: Sequence[Code], listeners: int, backend: Backend) -> float:
    """The mean L2 distance between a Listener's states for two messages. Codes take turns."""
    alphabet = 1 + max(max(message, default=0) for code in heard for message in code)
    # The embedding comes last, so that a Listener's LSTM is the same for every alphabet.
    layout = Layout(
        dict(reversed(recurrent_weights(alphabet, EMBEDDING, LISTENER_SIZE, "lstm").items()))
    )
    distances = []
    for index in range(listeners):
        heed_stop()
        code = heard[index % len(heard)]
        lengths = torch.from_numpy(codes.lengths_of(code))
        longest = int(lengths.max())
        symbols = torch.tensor([[*message, *[0] * (longest - len(message))] for message in code])
        uniforms = _draw(["untrained listener", index], backend)("weights").uniform(layout.size)
        flat, spec = layout.initial(uniforms), Spec(layout, backend)
        states = receive.states(flat, symbols[None], lengths[None], spec)[0]
        distances.append(_mean_distance(states))
    return fmean(distances)


def _mean_distance(states: Tensor) -> float:
    """By products, in blocks: many times sooner than `pdist`, and in little memory."""
    centred, total = states.double() - states.double().mean(0), 0.0
    for start in range(0, len(states), _STATES_AT_ONCE):
        block = torch.cdist(centred[start : start + _STATES_AT_ONCE], centred[start:])
        total += float(block.triu_(1).sum())
    return total / math.comb(len(states), 2)


@cache
def reference_distances(
    count: int, alphabet: int, max_len: int, listeners: int, backend: Backend
) -> dict[str, float]:
    natural = [[code] for code in codes.natural_codes(count).values()]
    references = {
        "monkey": [codes.monkey_codes(count, alphabet, max_len)],
        "optimal": [[codes.optimal_code(count, alphabet)]],
        "natural": natural,
    }
    return {
        f"distance_{kind}": fmean(listener_distance(heard, listeners, backend) for heard in groups)
        if groups
        else math.nan
        for kind, groups in references.items()
    }


def _draw(key: object, backend: Backend, step: int = 0, method: str = "") -> Draw:
    return Draw(make_keys([key]), torch.tensor(step), [], backend, method)
