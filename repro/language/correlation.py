"""Meaning-form correlation: do messages differ more when their meanings do?"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from repro.language.corpus import Corpus, Floats, Integers
from repro.language.distances import as_strings, edits, hamming
from repro.language.items import Items

_PAIRS_AT_ONCE = 1 << 20


class Correlation(NamedTuple):
    """Each is None where a distance never varies."""

    pearson: float | None
    spearman: float | None


def topsim(items: Items) -> float | None:
    """Spearman's, of edit with Hamming distance. They are small, so only joint counts are kept.

    >>> meanings = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> round(topsim(Items.of([(), (2,), (1,), (1, 2)], meanings)), 6)
    0.632456
    """
    strings, values, counts = as_strings(items.messages), items.meanings, items.counts.astype(float)
    width = values.shape[1] + 1
    joint = np.zeros((max(map(len, strings)) + 1) * width)
    rows = max(1, _PAIRS_AT_ONCE // len(strings))
    for start in range(0, len(strings), rows):
        block, rest = slice(start, start + rows), slice(start, None)
        cells = edits(strings[block], strings[rest]) * width + hamming(values[block], values[rest])
        weights = np.outer(counts[block], counts[rest])
        weights[:, : len(weights)] = pair_counts(items.counts[block])
        joint += np.bincount(cells.ravel(), weights.ravel(), len(joint))
    seen = np.flatnonzero(joint)
    form, meaning = np.divmod(seen.astype(float), width)
    return _weighted(form, meaning, joint[seen]).spearman


def meaning_form_correlation(corpus: Corpus, distance: Callable[[Corpus], Floats]) -> Correlation:
    """`distance` against the meanings' Hamming distance, over all pairs."""
    items, counts = corpus.distinct()
    return correlate(distance(items), hamming(items.meanings, items.meanings).astype(float), counts)


def correlate(form: Floats, meaning: Floats, counts: Integers) -> Correlation:
    """Two tables of distances between items. Each pair is weighted, which is exact and cheap."""
    pairs = pair_counts(counts)
    occurs = pairs > 0
    return _weighted(form[occurs], meaning[occurs], pairs[occurs])


def pair_counts(counts: Integers) -> Floats:
    """How many pairs of rows each pair of items makes, in an upper triangle."""
    pairs = np.triu(np.outer(counts, counts.astype(float)), 1)
    np.fill_diagonal(pairs, counts * (counts - 1.0) / 2)
    return pairs


def ranks_of(values: Floats, weights: Floats) -> Floats:
    which = np.searchsorted(np.unique(values), values)
    ties = np.bincount(which, weights)
    return np.asarray((ties.cumsum() - ties / 2)[which])


def _weighted(form: Floats, meaning: Floats, weights: Floats) -> Correlation:
    if len(weights) == 0 or np.ptp(form) == 0 or np.ptp(meaning) == 0:
        return Correlation(None, None)

    def pearson(x: Floats, y: Floats) -> float:
        x, y = x - np.average(x, weights=weights), y - np.average(y, weights=weights)
        spread = np.sqrt((weights * x * x).sum() * (weights * y * y).sum())
        return float(np.clip((weights * x * y).sum() / spread, -1, 1))

    by_rank = pearson(ranks_of(form, weights), ranks_of(meaning, weights))
    return Correlation(pearson(form, meaning), by_rank)
