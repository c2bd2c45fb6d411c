"""What a correlation of form with meaning would be, had the meanings swapped their messages.

All of a meaning's rows move together. Shuffled one by one, repeats alone would look like structure.
"""

import numpy as np

from repro.language.corpus import Floats
from repro.language.correlation import TOPSIM, levels_of, pair_counts, ranks_of
from repro.language.distances import Convention, Distances
from repro.language.items import Items

SHUFFLES = 999
MOST_ITEMS, MOST_TESTED = 1000, 400

_PAIRS_AT_ONCE = 1 << 17
_PAIRS_FOR_A_MEAN = 1 << 21  # the more pairs there are, the less two shuffles differ
_TIE = 1e-9


def chance_level(items: Items, convention: Convention = TOPSIM) -> float | None:
    """The shuffles' mean. None where a distance never varies."""
    scores = _shuffled(items.within(MOST_ITEMS), convention, is_test=False)
    return None if scores is None else float(scores[1:].mean())


def mantel_p(items: Items, convention: Convention = TOPSIM) -> float | None:
    """The share of shuffles that score as high as the real order, which counts as one more."""
    scores = _shuffled(items.within(MOST_TESTED), convention, is_test=True)
    return None if scores is None else float((scores >= scores[0] - _TIE).mean())


def _shuffled(items: Items, convention: Convention, is_test: bool) -> Floats | None:
    """The real order's score comes first."""
    by_rank = convention.correlation == "spearman"
    meanings, meaning_of = items.meaning_numbers()
    pairs, count = pair_counts(items.counts), len(meanings)
    first, second = np.nonzero(pairs)
    form, pairs = convention.among_messages(items.messages)[first, second], pairs[first, second]
    apart = convention.between_meanings(meanings, meanings).ravel()
    if count < 2 or np.ptp(form) == 0 or np.isnan(apart).any():
        return None
    form = ranks_of(form, pairs) if by_rank else form
    form = form - np.average(form, weights=pairs)
    form /= np.sqrt((pairs * form**2).sum())

    # From here on a pair is of meanings, whatever their rows.
    first, second = meaning_of[first], meaning_of[second]
    pair_of = np.minimum(first, second) * count + np.maximum(first, second)
    weights, sums = np.bincount(pair_of, pairs), np.bincount(pair_of, pairs * form)
    (met,) = np.nonzero(weights)
    weights, sums, (first, second) = weights[met], sums[met], np.divmod(met, count)
    levels, level_of = levels_of(apart)
    ties = np.bincount(level_of[met], weights, len(levels))
    if np.count_nonzero(ties) < 2:
        return None

    def standardised(ties: Floats) -> Floats:
        values = ties.cumsum(-1) - ties / 2 if by_rank else levels
        values = values - (ties * values).sum(-1, keepdims=True) / weights.sum()
        return np.asarray(values / np.sqrt((ties * values**2).sum(-1, keepdims=True)))

    shuffles = SHUFFLES if is_test else min(SHUFFLES, 1 + _PAIRS_FOR_A_MEAN // len(met))
    orders = np.tile(np.arange(count), (1 + shuffles, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    # If all meanings are as frequent, no shuffle changes what a distance is worth.
    is_even = np.ptp(np.bincount(meaning_of, items.counts)) == 0
    table = standardised(ties.astype(float))[level_of] if is_even else level_of
    found = []
    for some in np.array_split(
        orders, min(len(orders), 1 + len(orders) * len(met) // _PAIRS_AT_ONCE)
    ):
        cells: Distances = table.take(
            (some * count).take(first, axis=1) + some.take(second, axis=1)
        )
        if not is_even:
            cells = cells + len(levels) * np.arange(len(some))[:, None]
            each = np.broadcast_to(weights, cells.shape).ravel()
            own = np.bincount(cells.ravel(), each, len(some) * len(levels)).astype(float)
            cells = standardised(own.reshape(len(some), -1)).take(cells)
        found.append(np.einsum("ij,j", cells, sums))
    return np.concatenate(found).clip(-1, 1)
