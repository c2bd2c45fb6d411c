"""posdis and bosdis: does each position, or each symbol, speak of one attribute only?"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.special import xlogy

from repro.language.codes import Code
from repro.language.corpus import Integers

# A variable over the messages, as the rows where it is not 0, and its values there.
Variable = tuple[list[int], list[int]]


def posdis(messages: Code, meanings: Integers) -> float | None:
    """Where a message has ended, a position has the value "none"."""
    return _mean_gap((enumerate(message) for message in messages), meanings)


def bosdis(messages: Code, meanings: Integers) -> float | None:
    return _mean_gap((Counter(message).items() for message in messages), meanings)


def _mean_gap(rows: Iterable[Iterable[tuple[int, int]]], meanings: Integers) -> float | None:
    """Over the variables that vary: the gap between the two largest informations, over entropy."""
    if meanings.shape[1] < 2:
        return None
    variables: dict[int, Variable] = defaultdict(lambda: ([], []))
    for row, entries in enumerate(rows):
        for name, value in entries:
            variables[name][0].append(row)
            variables[name][1].append(value)

    total, attributes = len(meanings), [(column, np.bincount(column)) for column in meanings.T]
    gaps = []
    for where, values in variables.values():
        present = np.unique(values, return_counts=True)[1]
        if present[0] == total:
            continue
        own = xlogy(total, total) - _mass(present) - _mass(total - len(where))
        informations = []
        for column, counts in attributes:
            # Only the attribute's values that meet the variable can lower its entropy.
            met, meetings = np.unique(column[where], return_counts=True)
            joint = np.unique(np.array(values) * len(counts) + column[where], return_counts=True)[1]
            left = _mass(counts[met]) - _mass(counts[met] - meetings) - _mass(joint)
            informations.append(own - left)
        second, first = sorted(informations)[-2:]
        gaps.append((first - second) / own)
    return float(np.mean(gaps)) if gaps else None


def _mass(counts: Integers | int) -> float:
    """The sum of n log n: an entropy is its total's less its parts', over the total."""
    return float(np.sum(xlogy(counts, counts)))
