"""posdis and bosdis: does each position, or each symbol, speak of one attribute only?"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.special import entr

from repro.language.corpus import Floats, Integers
from repro.language.items import Items

# A variable over the items, as those where it is not 0, and its values there.
Variable = tuple[list[int], list[int]]

_DIGITS = 12  # past them is rounding, which could take a perfect code over 1


def posdis(items: Items) -> float | None:
    """Where a message has ended, a position has the value "none"."""
    return _mean_gap((enumerate(message) for message in items.messages), items)


def bosdis(items: Items) -> float | None:
    return _mean_gap((Counter(message).items() for message in items.messages), items)


def _mean_gap(rows: Iterable[Iterable[tuple[int, int]]], items: Items) -> float | None:
    """Over the variables that vary: the gap between the two largest informations, over entropy."""
    shares = items.counts / items.total
    attributes = [
        (c, np.bincount(c, shares).astype(float)) for c in items.meanings.T if np.ptp(c) > 0
    ]
    if len(attributes) < 2:
        return None
    variables: dict[int, Variable] = defaultdict(lambda: ([], []))
    for row, entries in enumerate(rows):
        for name, value in entries:
            variables[name][0].append(row)
            variables[name][1].append(value)

    gaps = []
    for listed in variables.values():
        where, values = np.array(listed)
        if len(where) == len(shares) and np.ptp(values) == 0:
            continue
        own, informations = shares[where], []
        entropy = _entropy(_totals(values, own)[1]) + _entropy(1 - own.sum())
        for column, marginal in attributes:
            # Only the attribute's values that meet the variable can lower its entropy.
            met, meetings = _totals(column[where], own)
            joint = _totals(values * len(marginal) + column[where], own)[1]
            left = _entropy(joint) + _entropy(marginal[met] - meetings) - _entropy(marginal[met])
            informations.append(entropy - left)
        second, first = sorted(informations)[-2:]
        gaps.append((first - second) / entropy)
    return min(1.0, round(float(np.mean(gaps)), _DIGITS)) if gaps else None


def _totals(keys: Integers, shares: Floats) -> tuple[Integers, Floats]:
    distinct, which = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(which, shares).astype(float)


def _entropy(shares: Floats | float) -> float:
    return float(np.sum(entr(np.maximum(shares, 0))))
