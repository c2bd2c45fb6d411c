"""What Speakers say, and how far apart Listeners hear messages, before any training."""

from collections import deque
from collections.abc import Sequence
from functools import cache
from statistics import fmean

import numpy as np
import torch

from repro.games.lstm import embedded_lstm, hear
from repro.games.weights import Layout, under
from repro.games.zipf.agents import initial_weights, name, speaker_parts
from repro.games.zipf.settings import Channel
from repro.language import codes
from repro.language.codes import Code
from repro.ops.native import Backend
from repro.ops.speak import Speech
from repro.ops.uniform import Purpose, make_keys, uniform

SPEAKER_SIZES = 100, 250, 500
LISTENERS, LISTENER_SIZE, EMBEDDING = 50, 100, 10

_RETRIES_AT_ONCE = 4


def code_of(speech: Speech) -> Code:
    """The first run's messages."""
    rows = zip(speech.symbols[0].tolist(), speech.lengths[0].tolist(), strict=True)
    return [tuple(symbols[: length - 1]) for symbols, length in rows]


def untrained_codes(
    s: Channel, hidden: int, seed: list[int], backend: Backend
) -> tuple[Code, Code]:
    """One Speaker's first message for each input, and its first that no earlier input took."""
    keys = make_keys([["untrained speaker", hidden, *seed]])
    layout = Layout(speaker_parts(s.n_inputs, s.alphabet, EMBEDDING, hidden))
    speaker = under("speaker", layout.unpack(initial_weights(layout, keys, backend)))
    step = torch.tensor(0)

    def say(inputs: Sequence[int]) -> Code:
        draws = uniform(keys, step.add_(1), Purpose.SYMBOLS, len(inputs) * s.max_len, backend)
        uniforms = draws.view(1, -1, s.max_len)
        return code_of(name(speaker, torch.tensor([inputs]), s.max_len, backend, uniforms))

    first = say(range(s.n_inputs))
    offers = [[message] for message in first]
    order = codes.visiting_order(codes.frequencies(s.n_inputs), np.random.default_rng(seed))
    waiting, owners = deque(order), dict[tuple[int, ...], int]()
    while waiting:
        message = next((m for m in offers[waiting[0]] if m not in owners), None)
        if message is not None:
            owners[message] = waiting.popleft()
            continue
        # Every input that is sure to need another try has it now, which makes few, large batches.
        stuck = [i for i in waiting if all(m in owners for m in offers[i])] * _RETRIES_AT_ONCE
        for rank, offer in zip(stuck, say(stuck), strict=True):
            offers[rank].append(offer)
    return first, sorted(owners, key=owners.__getitem__)


def listener_distance(heard: Sequence[Code], listeners: int, backend: Backend) -> float:
    """The mean L2 distance between a Listener's states for two messages. Codes take turns."""
    alphabet = 1 + max(max(message, default=0) for code in heard for message in code)
    # The embedding comes last, so that a Listener's LSTM is the same for every alphabet.
    layout = Layout(dict(reversed(embedded_lstm(alphabet, EMBEDDING, LISTENER_SIZE).items())))
    distances = []
    for index in range(listeners):
        code = heard[index % len(heard)]
        lengths = torch.from_numpy(codes.lengths_of(code))
        longest = int(lengths.max())
        symbols = torch.tensor([[*message, *[0] * (longest - len(message))] for message in code])
        weights = layout.unpack(layout.initial(make_keys([["untrained listener", index]]), backend))
        states = hear(weights, symbols[None], lengths[None], backend)[0]
        distances.append(float(torch.pdist(states).double().mean()))
    return fmean(distances)


@cache
def reference_distances(
    count: int, alphabet: int, max_len: int, listeners: int, backend: Backend
) -> dict[str, float]:
    natural = [[codes.natural_code(language, count)] for language in codes.LANGUAGES]
    references = {
        "monkey": [codes.monkey_codes(count, alphabet, max_len)],
        "optimal": [[codes.optimal_code(count, alphabet)]],
        "natural": natural,
    }
    return {
        f"distance_{kind}": fmean(listener_distance(heard, listeners, backend) for heard in groups)
        for kind, groups in references.items()
    }
