"""What a correlation of form with meaning would be, had the meanings swapped their messages.

All of a meaning's rows move together. Shuffled one by one, repeats alone would look like structure.
"""

from typing import NamedTuple

import numpy as np

from repro.language import distances
from repro.language.corpus import Floats
from repro.language.correlation import pair_counts, ranks_of
from repro.language.distances import Quantities
from repro.language.items import Items

SHUFFLES = 999
MOST_ITEMS = 1000

_PAIRS_AT_ONCE = 1 << 17
_PAIRS_FOR_A_MEAN = 1 << 21  # the more pairs there are, the less two shuffles differ
_TIE = 1e-9


class Shuffled(NamedTuple):
    """None where a distance never varies."""

    chance: float | None = None  # the shuffles' mean
    p: float | None = None  # the share that are as high, with the real order as one more


def shuffled_topsim(items: Items, quantities: Quantities, with_p: bool = True) -> Shuffled:
    items = items.within(MOST_ITEMS)
    form = distances.edit_distances(items.messages)
    return _mantel(form, items, quantities, by_rank=True, with_p=with_p)


def mfc_chance(items: Items, quantities: Quantities) -> float | None:
    items = items.within(MOST_ITEMS)
    form = distances.jaccard(distances.with_end_marks(items.messages, items.meanings))
    return _mantel(form, items, quantities, by_rank=False, with_p=False).chance


def _mantel(
    form: Floats, items: Items, quantities: Quantities, by_rank: bool, with_p: bool
) -> Shuffled:
    meanings, meaning_of = items.meaning_numbers()
    pairs, count = pair_counts(items.counts), len(meanings)
    first, second = np.nonzero(pairs)
    form, pairs = form[first, second], pairs[first, second]
    if count < 2 or np.ptp(form) == 0:
        return Shuffled()
    form = ranks_of(form, pairs) if by_rank else form
    form = form - np.average(form, weights=pairs)
    form /= np.sqrt((pairs * form**2).sum())

    # From here on a pair is of meanings, whatever their rows.
    ends = np.sort([meaning_of[first], meaning_of[second]], axis=0)
    met, pair_of = np.unique(ends[0] * count + ends[1], return_inverse=True)
    weights, sums = np.bincount(pair_of, pairs), np.bincount(pair_of, pairs * form)
    first, second = np.divmod(met, count)
    apart = distances.between_meanings(meanings, quantities).ravel()
    levels, level_of = np.unique(apart, return_inverse=True)
    level_of = level_of.astype(np.min_scalar_type(len(levels)))

    shuffles = SHUFFLES if with_p else min(SHUFFLES, 1 + _PAIRS_FOR_A_MEAN // len(met))
    orders = np.tile(np.arange(count), (1 + shuffles, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    found = []
    for some in np.array_split(
        orders, min(len(orders), 1 + len(orders) * len(met) // _PAIRS_AT_ONCE)
    ):
        cells = level_of.take((some * count).take(first, axis=1) + some.take(second, axis=1))
        cells = (cells + len(levels) * np.arange(len(some))[:, None]).ravel()
        ties, totals = (
            np.bincount(cells, np.tile(x, len(some)), len(some) * len(levels)).reshape(
                len(some), -1
            )
            for x in (weights, sums)
        )
        if (ties > 0).sum(1).min() < 2:
            return Shuffled()
        values = ties.cumsum(1) - ties / 2 if by_rank else levels
        values = values - (ties * values).sum(1, keepdims=True) / weights.sum()
        found.append((totals * values).sum(1) / np.sqrt((ties * values**2).sum(1)))
    scores = np.concatenate(found).clip(-1, 1)
    p = float((scores >= scores[0] - _TIE).mean()) if with_p else None
    return Shuffled(float(scores[1:].mean()), p)
