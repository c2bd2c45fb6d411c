"""What a code's messages are made of: unigrams, bigrams and repetition. End marks are left out."""

import itertools
from typing import NamedTuple

import numpy as np

from repro.language.codes import Code, lengths_of
from repro.language.corpus import Floats, Integers
from repro.language.information import entropy

CONTROLS = 25
COMMONEST = 10


class SymbolStatistics(NamedTuple):
    """Entropies are in bits. None is undefined."""

    unigram_entropy: float | None
    bigram_entropy: float | None
    repetition: float | None  # the share of bigrams that are one symbol twice
    repeating_symbols: float | None  # the share of the 10 commonest with P(s, s) > P(s)^2


class Symbols(NamedTuple):
    """A code's symbols end to end."""

    tokens: Integers
    follows: Integers  # the places of the tokens that are not a message's first
    weights: Integers  # how often each token's message occurs

    @classmethod
    def of(cls, code: Code, counts: Integers | None = None) -> "Symbols":
        tokens = np.fromiter(itertools.chain.from_iterable(code), dtype=np.int64)
        lengths = lengths_of(code, end_mark=False)
        follows = np.delete(np.arange(len(tokens)), (lengths.cumsum() - lengths)[lengths > 0])
        return cls(
            tokens, follows, np.ones_like(tokens) if counts is None else counts.repeat(lengths)
        )

    def controls(self) -> list["Symbols"]:
        """Random codes with exactly these lengths and unigram counts."""
        rng = np.random.default_rng(0)
        return [self._replace(tokens=rng.permutation(self.tokens)) for _ in range(CONTROLS)]

    def unigrams(self) -> Floats:
        """Shares, commonest first."""
        return _shares(self.tokens, self.weights)

    def bigrams(self) -> Floats:
        width = self.tokens.max(initial=0) + 1
        pairs = self.tokens[self.follows - 1] * width + self.tokens[self.follows]
        return _shares(pairs, self.weights[self.follows])

    def statistics(self) -> SymbolStatistics:
        """
        >>> [round(x, 3) for x in Symbols.of([(1, 1, 1), (), (2, 1), (2,)]).statistics()]
        [0.918, 0.918, 0.667, 0.5]
        """
        if len(self.follows) == 0:
            unigram = entropy(self.unigrams()) if len(self.tokens) else None
            return SymbolStatistics(unigram, None, None, None)
        second, weights = self.tokens[self.follows], self.weights[self.follows]
        shares = np.bincount(self.tokens, self.weights) / self.weights.sum()
        doubled = weights * (second == self.tokens[self.follows - 1])
        twice = np.bincount(second, doubled, len(shares)) / weights.sum()
        commonest = np.argsort(-shares, kind="stable")[: min(COMMONEST, np.count_nonzero(shares))]
        return SymbolStatistics(
            unigram_entropy=entropy(self.unigrams()),
            bigram_entropy=entropy(self.bigrams()),
            repetition=float(twice.sum()),
            repeating_symbols=float((twice > shares**2)[commonest].mean()),
        )

    def control_statistics(self) -> SymbolStatistics:
        """Means over the controls."""
        columns = zip(*(control.statistics() for control in self.controls()), strict=True)
        return SymbolStatistics(*(None if c[0] is None else float(np.mean(c)) for c in columns))


def _shares(items: Integers, weights: Integers) -> Floats:
    is_sparse = items.max(initial=0) > len(items)
    counts = np.bincount(np.unique(items, return_inverse=True)[1] if is_sparse else items, weights)
    return np.asarray(np.sort(counts[counts > 0])[::-1] / max(weights.sum(), 1))
