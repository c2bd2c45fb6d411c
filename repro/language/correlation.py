"""Meaning-form correlation: do messages differ more when their meanings do?"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.spatial.distance import cdist as vector_distances

from repro.language.corpus import Corpus, Floats


class Correlation(NamedTuple):
    """Each is None where a distance never varies."""

    pearson: float | None
    spearman: float | None


def jaccard(corpus: Corpus) -> Floats:
    """One less the intersection over the union, of messages as multisets.

    >>> float(jaccard(Corpus.cut([[1, 1, 2, 0], [1, 3, 0, 0]], [[0], [1]]))[0, 1])
    0.6
    """
    bags, steps = corpus.bags(), corpus.step_counts
    unshared = vector_distances(bags, bags, "cityblock")
    return np.asarray(2 * unshared / (steps[:, None] + steps + unshared))


def levenshtein(corpus: Corpus) -> Floats:
    messages = corpus.lists()
    return np.asarray(cdist(messages, messages, scorer=Levenshtein.distance), dtype=np.float64)


def normalised_levenshtein(corpus: Corpus) -> Floats:
    """Edits over the longer message's steps."""
    return np.asarray(levenshtein(corpus) / np.maximum.outer(*[corpus.step_counts] * 2))


def meaning_form_correlation(corpus: Corpus, distance: Callable[[Corpus], Floats]) -> Correlation:
    """`distance` against the meanings' Hamming distance, over all pairs.

    Equal items are compared once and weighted, which is exact and usually far cheaper.
    """
    items, counts = corpus.distinct()
    pairs = np.triu(np.outer(counts, counts), 1) + np.diag(counts * (counts - 1) // 2)
    hamming = sum(column[:, None] != column for column in items.meanings.T)
    occurs = pairs > 0
    meaning = np.asarray(hamming, dtype=np.float64)[occurs]
    return weighted_correlation(distance(items)[occurs], meaning, pairs[occurs])


def weighted_correlation(form: Floats, meaning: Floats, weights: Floats) -> Correlation:
    """As if each pair of distances were there `weights` times."""
    if len(weights) == 0 or np.ptp(form) == 0 or np.ptp(meaning) == 0:
        return Correlation(None, None)

    def pearson(x: Floats, y: Floats) -> float:
        x, y = x - np.average(x, weights=weights), y - np.average(y, weights=weights)
        spread = np.sqrt((weights * x * x).sum() * (weights * y * y).sum())
        return float((weights * x * y).sum() / spread)

    def ranks(x: Floats) -> Floats:
        which = np.searchsorted(np.unique(x), x)
        ties = np.bincount(which, weights)
        return np.asarray((ties.cumsum() - ties / 2)[which])

    return Correlation(pearson(form, meaning), pearson(ranks(form), ranks(meaning)))
