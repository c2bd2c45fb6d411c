"""Meaning-form correlation: do messages differ more when their meanings do?"""

from typing import NamedTuple

import numpy as np

from repro.language.corpus import Floats, Integers
from repro.language.distances import Convention, Distances
from repro.language.items import Items

TOPSIM = Convention()

_PAIRS_AT_ONCE = 1 << 20


class Pairs(NamedTuple):
    """Each pair of distances that occurs, and how many pairs of rows have it."""

    form: Floats
    meaning: Floats
    weights: Floats

    @property
    def both_vary(self) -> bool:
        """A distance that is undefined anywhere does not."""
        return bool(len(self.weights) and np.ptp(self.form) > 0 and np.ptp(self.meaning) > 0)

    def pearson(self) -> float | None:
        if not self.both_vary:
            return None
        form, meaning, weights = self
        x, y = (values - np.average(values, weights=weights) for values in (form, meaning))
        spread = np.sqrt((weights * x * x).sum() * (weights * y * y).sum())
        return float(np.clip((weights * x * y).sum() / spread, -1, 1))

    def spearman(self) -> float | None:
        if not self.both_vary:
            return None
        form, meaning, weights = self
        return Pairs(ranks_of(form, weights), ranks_of(meaning, weights), weights).pearson()


def topsim(items: Items, convention: Convention = TOPSIM) -> float | None:
    """
    >>> meanings = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> round(topsim(Items.of([(), (2,), (1,), (1, 2)], meanings)), 6)
    0.632456
    """
    pairs = pairs_of(items, convention)
    return pairs.spearman() if convention.correlation == "spearman" else pairs.pearson()


def pairs_of(items: Items, convention: Convention) -> Pairs:
    """Over all pairs of rows. Items are weighted by their counts, which is exact and cheap."""
    strings, values, counts = convention.spelled(items.messages), items.meanings, items.counts
    rows, is_even = max(1, _PAIRS_AT_ONCE // len(strings)), np.ptp(counts) == 0
    tally = _listed if convention.is_continuous else _tallied
    parts = []
    for start in range(0, len(strings), rows):
        block, rest = slice(start, start + rows), slice(start + rows, None)
        for other in [block, rest] if strings[rest] else [block]:
            form = convention.between_messages(strings[block], strings[other])
            meaning = convention.between_meanings(values[block], values[other])
            if other is block:
                weights: Floats | float = pair_counts(counts[block])
            elif is_even:
                weights = float(counts[0]) ** 2
            else:
                weights = np.outer(counts[block], counts[rest].astype(float))
            parts.append(tally(form, meaning, weights))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def pair_counts(counts: Integers) -> Floats:
    """How many pairs of rows each pair of items makes, in an upper triangle."""
    pairs = np.triu(np.outer(counts, counts.astype(float)), 1)
    np.fill_diagonal(pairs, counts * (counts - 1.0) / 2)
    return pairs


def ranks_of(values: Distances, weights: Floats) -> Floats:
    which = levels_of(values)[1]
    ties = np.bincount(which, weights)
    return np.asarray((ties.cumsum() - ties / 2)[which])


def levels_of(distances: Distances) -> tuple[Floats, Distances]:
    """Sorted values that include all of them, and each one's index there."""
    if distances.dtype.kind != "f":
        return np.arange(int(distances.max()) + 1.0), distances
    levels = np.unique(distances)
    return levels, np.searchsorted(levels, distances)


def _listed(form: Distances, meaning: Distances, weights: Floats | float) -> Pairs:
    each = np.broadcast_to(weights, form.shape)
    return Pairs(*(table[each > 0].astype(float) for table in (form, meaning, each)))


def _tallied(form: Distances, meaning: Distances, weights: Floats | float) -> Pairs:
    """Few distances occur, so only their joint counts are kept."""
    (forms, form_of), (meanings, meaning_of) = levels_of(form), levels_of(meaning)
    cells = (form_of * len(meanings) + meaning_of).ravel()
    if isinstance(weights, float):
        joint = np.bincount(cells).astype(float) * weights
    else:
        joint = np.bincount(cells, weights.ravel()).astype(float)
    seen = np.flatnonzero(joint)
    return Pairs(forms[seen // len(meanings)], meanings[seen % len(meanings)], joint[seen])
