"""The law of abbreviation: do frequent inputs have short messages?"""

from typing import NamedTuple

import numpy as np

from repro.language.corpus import Floats, Integers
from repro.stopping import heed_stop

REASSIGNMENTS = 100_000

_LENGTHS_AT_ONCE = 2_000_000
_TIE = 1e-9  # far above a sum's rounding, and far below what any two inputs' swap changes


class Tails(NamedTuple):
    """The shares of reassignments whose L_token is at most, and at least, the code's."""

    p_shorter: float
    p_longer: float


def randomisation_test(
    lengths: Integers | Floats, shares: Floats, count: int = REASSIGNMENTS
) -> Tails:
    """Reassigns the lengths to the inputs at random. The code itself counts as one more.

    >>> randomisation_test(np.array([3, 3, 3]), np.array([0.6, 0.3, 0.1]))
    Tails(p_shorter=1.0, p_longer=1.0)
    """
    rng, observed = np.random.default_rng(0), lengths @ shares
    at_once = max(1, _LENGTHS_AT_ONCE // len(lengths))
    at_most = at_least = 1
    for done in range(0, count, at_once):
        heed_stop()
        rows = np.tile(lengths, (min(at_once, count - done), 1))
        # Not a matrix product, whose rounding would depend on the library's threads.
        l_tokens = (rng.permuted(rows, axis=1) * shares).sum(1)
        at_most += int((l_tokens <= observed + _TIE).sum())
        at_least += int((l_tokens >= observed - _TIE).sum())
    return Tails(at_most / (count + 1), at_least / (count + 1))
