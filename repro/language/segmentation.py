"""Harris's scheme: a word ends where the next symbol becomes harder to predict."""

import itertools

import numpy as np
from scipy.special import entr

from repro.language.codes import Code, lengths_of
from repro.language.corpus import Floats, Integers
from repro.language.items import Items

MOST_SYMBOLS = 1_000_000

_ROUNDING = 1e-9


def segmented(items: Items, threshold: float) -> list[Code]:
    """Each message as words. One ends wherever a further symbol of context raises the entropy of
    the next by more than `threshold` bits, for a context that may start anywhere.

    >>> messages = [(1, 2, 5, 6), (1, 2, 7, 8), (3, 4, 5, 6), (3, 4, 7, 8)]
    >>> segmented(Items.of(messages, np.arange(4)[:, None]), 0.5)[0]
    [(1, 2), (5, 6)]
    """
    lengths = lengths_of(items.messages, False)
    symbols = np.fromiter(itertools.chain.from_iterable(items.messages), np.int64)
    ends, weights = lengths.cumsum().repeat(lengths), items.counts.repeat(lengths).astype(float)
    is_cut = np.zeros(len(symbols) + 1, dtype=bool)

    # Every context grows by a symbol at a time. `after` is where its next symbol stands.
    after, contexts = np.arange(len(symbols)) + 1, symbols
    before, width = np.full(len(symbols), np.inf), symbols.max(initial=0) + 1
    while len(after):
        totals, goes_on = np.bincount(contexts, weights[after - 1]), after < ends[after - 1]
        # A context that stands in one place has no entropy, nor has any that extends it.
        goes_on &= np.bincount(contexts)[contexts] > 1
        after, contexts, before = after[goes_on], contexts[goes_on], before[goes_on]
        known, longer = np.unique(contexts * width + symbols[after], return_inverse=True)
        now = _entropies(known // width, np.bincount(longer, weights[after]), totals)[contexts]
        is_cut[after[now - before > threshold + _ROUNDING]] = True
        after, contexts, before = after + 1, longer, now

    found: list[Code] = []
    for message, end in zip(items.messages, lengths.cumsum().tolist(), strict=True):
        cuts = [0, *np.flatnonzero(is_cut[end - len(message) : end]).tolist(), len(message)]
        found.append([message[a:b] for a, b in itertools.pairwise(cuts) if a < b])
    return found


def _entropies(contexts: Integers, counts: np.ndarray, totals: np.ndarray) -> Floats:
    """Of what follows each context. A message's end counts in the total, and is no outcome."""
    nats = np.bincount(contexts, entr(counts / totals[contexts]), len(totals))
    return np.asarray(nats / np.log(2))
