"""Estimates with 95% intervals, and the permutation test."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

PERMUTATIONS = 100_000


class Estimate(NamedTuple):
    """None stands for what the runs are too few, or too alike, to give."""

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def ratio(successes: int, n: int) -> Estimate:
    """With Wilson's interval.

    >>> [round(x, 3) for x in ratio(17, 20)[1:4]]
    [0.85, 0.64, 0.948]
    """
    if n == 0:
        return Estimate(0)
    low, high = stats.binomtest(successes, n).proportion_ci(method="wilson")
    return Estimate(n, successes / n, float(low), float(high))


def mean(values: ArrayLike) -> Estimate:
    """With Student's interval. Undefined values are left out."""
    x = _defined(values)
    if len(x) < 2:
        return Estimate(len(x), *x.tolist())
    half = float(stats.t.ppf(0.975, len(x) - 1) * x.std(ddof=1) / np.sqrt(len(x)))
    centre = float(x.mean())
    return Estimate(len(x), centre, centre - half, centre + half)


def rank_correlation(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Spearman's rho, with Fisher's interval and a two-sided p-value."""
    pairs = np.array([first, second], dtype=float)
    x, y = pairs[:, np.isfinite(pairs).all(axis=0)]
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return Estimate(len(x))
    result = stats.pearsonr(stats.rankdata(x), stats.rankdata(y))
    # Fisher's interval shrinks to a point at +-1, which a few runs reach by chance.
    perfect = np.isclose(abs(result.statistic), 1)
    low, high = (None, None) if perfect else map(float, result.confidence_interval())
    return Estimate(len(x), float(result.statistic), low, high, float(result.pvalue))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent estimates, from their own intervals.

    That is Newcombe's method for ratios, and Zou's for correlations.

    >>> [round(x, 4) for x in difference(ratio(56, 70), ratio(48, 80))[1:4]]
    [0.2, 0.0524, 0.3339]
    """
    n = first.n + second.n
    if first.value is None or second.value is None:
        return Estimate(n)
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(n, value)
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(n, value, value - below, value + above)


def pitman(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The difference of two means, with its two-sided permutation p-value.

    It is exact up to 100,000 arrangements, and beyond that uses as many seeded draws.

    >>> pitman([4, 5, 6], [1, 2, 3])
    Estimate(n=6, value=3.0, low=None, high=None, p=0.1)
    """
    a, b = _defined(first), _defined(second)
    if min(len(a), len(b)) < 2:
        return Estimate(len(a) + len(b))
    result = stats.permutation_test(
        (a, b),
        lambda x, y, axis: x.mean(axis) - y.mean(axis),
        n_resamples=PERMUTATIONS,
        batch=10_000,
        rng=0,
    )
    return Estimate(len(a) + len(b), float(result.statistic), p=float(result.pvalue))


def _defined(values: ArrayLike) -> np.ndarray:
    x = np.asarray(values, dtype=float)
    return np.extract(np.isfinite(x), x)
