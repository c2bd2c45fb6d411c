"""How much whole messages say of whole meanings."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, gammaln

from repro.language.corpus import Floats, Integers
from repro.language.items import Items

MOST_ADJUSTED = 100_000  # rows

_ROUNDING = 1e-9


class Information(NamedTuple):
    """Each is in bits. NMI and AMI divide by the arithmetic mean of the two entropies."""

    mutual: float
    normalised: float | None


def entropy(counts: Integers | Floats) -> float:
    """In bits."""
    return float(entr(counts / counts.sum()).sum() / np.log(2))


def information(items: Items) -> Information:
    """
    >>> information(Items.of([(1,), (1,), (2,), (2,)], np.arange(4)[:, None]))
    Information(mutual=1.0, normalised=0.6666666666666666)
    """
    mutual, mean = _mutual_and_mean(items)
    return Information(mutual, min(1, mutual / mean) if mean else None)


def adjusted_information(items: Items) -> float | None:
    """Vinh, Epps and Bailey's: 0 for what rows would share if their messages were dealt at random.

    None if every deal would share as much, as when no message or meaning is repeated.
    """
    (mutual, mean), expected = _mutual_and_mean(items), _expected(*_margins(items))
    return min(1, (mutual - expected) / (mean - expected)) if mean - expected > _ROUNDING else None


def _margins(items: Items) -> tuple[Integers, Integers]:
    messages, meanings = (
        np.bincount(which, items.counts).astype(np.int64)
        for _, which in (items.message_numbers(), items.meaning_numbers())
    )
    return messages, meanings


def _mutual_and_mean(items: Items) -> tuple[float, float]:
    both = sum(map(entropy, _margins(items)))
    return max(0, both - entropy(items.counts)), both / 2


def _expected(first: Integers, second: Integers) -> float:
    """Groups of equal size add the same, which makes it quick among thousands of groups."""
    total, found = int(first.sum()), 0.0
    log_factorial = gammaln(np.arange(total + 1) + 1)

    def log_ways(among: Integers | int, chosen: Integers | int) -> Floats:
        return np.asarray(
            log_factorial[among] - log_factorial[chosen] - log_factorial[among - chosen]
        )

    sizes, repeats = np.unique(second, return_counts=True)
    for a, times in zip(*np.unique(first, return_counts=True), strict=True):
        least, most = np.maximum(1, a + sizes - total), np.minimum(a, sizes)
        cases = most - least + 1
        b = sizes.repeat(cases)
        shared = np.arange(len(b)) - (cases.cumsum() - cases - least).repeat(cases)
        chances = np.exp(log_ways(a, shared) + log_ways(total - a, b - shared) - log_ways(total, b))
        bits = shared / total * np.log2(total * shared / (a * b))
        found += times * (repeats.repeat(cases) * chances * bits).sum()
    return float(found)
