"""Topographic similarity: Spearman's correlation of edit distance with Hamming distance."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.stats import rankdata

from repro.language.codes import Code
from repro.language.corpus import Integers, distinct_rows
from repro.language.correlation import weighted_correlation

PERMUTATIONS = 999

_PAIRS_AT_ONCE = 1 << 20


def distinct_items(messages: Code, meanings: Integers) -> tuple[list[str], Integers, Integers]:
    """Each pair of message and meaning once, and how often it occurs. Messages become strings."""
    numbers: dict[tuple[int, ...], int] = {}
    which = [numbers.setdefault(message, len(numbers)) for message in messages]
    rows, item = distinct_rows(np.column_stack([which, meanings]))
    strings = ["".join(map(chr, message)) for message in numbers]
    return [strings[number] for number in rows[:, 0]], rows[:, 1:], np.bincount(item)


def topsim(messages: Code, meanings: Integers) -> float | None:
    """Over all pairs. Distances are small integers, so only their joint counts are kept.

    >>> round(topsim([(), (2,), (1,), (1, 2)], np.array([[0, 0], [0, 1], [1, 0], [1, 1]])), 6)
    0.632456
    """
    strings, values, counts = distinct_items(messages, meanings)
    width = values.shape[1] + 1
    joint = np.zeros((max(map(len, strings)) + 1) * width)
    joint[0] = (counts * (counts - 1) // 2).sum()
    rows = max(1, _PAIRS_AT_ONCE // len(strings))
    for start in range(0, len(strings), rows):
        block, rest = slice(start, start + rows), slice(start, None)
        cells = _edits(strings[block], strings[rest]) * width + _hamming(
            values[block], values[rest]
        )
        weights = np.outer(counts[block], counts[rest].astype(float))
        weights[:, : len(weights)] = np.triu(weights[:, : len(weights)], 1)
        joint += np.bincount(cells.ravel(), weights.ravel(), len(joint))
    seen = np.flatnonzero(joint)
    form, meaning = np.divmod(seen.astype(float), width)
    return weighted_correlation(form, meaning, joint[seen]).spearman


def mantel_test(messages: Code, meanings: Integers) -> float:
    """The share of shuffles of the meanings whose topsim is as high. The real order counts too."""
    strings = ["".join(map(chr, message)) for message in messages]
    pairs = ~np.eye(len(strings), dtype=bool)
    edits, hamming = _edits(strings, strings), _hamming(meanings, meanings)
    # Twice a rank is a whole number, so that equal statistics compare as equal.
    form = np.zeros(edits.shape)
    form[pairs] = 2 * rankdata(edits[pairs])
    tally = np.bincount(hamming[pairs])
    ranks = 2 * tally.cumsum() - tally

    def statistic(order: Integers) -> int:
        by_distance = np.bincount(hamming[order][:, order].ravel(), form.ravel(), len(ranks))
        return sum(int(total) * int(rank) for total, rank in zip(by_distance, ranks, strict=True))

    rng, observed = np.random.default_rng(0), statistic(np.arange(len(strings)))
    as_high = sum(statistic(rng.permutation(len(strings))) >= observed for _ in range(PERMUTATIONS))
    return (as_high + 1) / (PERMUTATIONS + 1)


def _edits(first: Sequence[str], second: Sequence[str]) -> Integers:
    return np.asarray(cdist(first, second, scorer=Levenshtein.distance, dtype=np.int32, workers=-1))


def _hamming(first: Integers, second: Integers) -> Integers:
    distances = np.zeros((len(first), len(second)), dtype=np.uint8)
    for a, b in zip(
        first.T.astype(np.int32, order="C"), second.T.astype(np.int32, order="C"), strict=True
    ):
        distances += a[:, None] != b
    return distances  # type: ignore[return-value]
