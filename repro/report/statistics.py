"""Estimates with 95% intervals, and the permutation test.

Runs of one seed share a split, encoders and draws, so the seed is the unit of every interval and
test. Values are pooled over runs. Intervals come from leaving out each seed in turn.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import stdtr, stdtrit

PERMUTATIONS = 100_000

_TAIL = 0.025
_ROUNDING = 1e-12
_FEWEST_TIED = 6  # seeds; by the sign test, fewer can agree exactly by chance


class Estimate(NamedTuple):
    """None stands for what the seeds are too few, or too alike, to give."""

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    without: Mapping[object, float] = {}  # the value without each seed
    is_ratio: bool = False
    is_all_or_none: bool = False  # a ratio, in which each seed's runs all went one way
    p_of_zero: float | None = None  # two-sided, by the test that gave the interval

    def with_interval(self) -> str:
        if self.value is None:
            return "no runs"
        has_interval = self.low is not None and self.high is not None
        ends = f"{self.low:.3f} to {self.high:.3f}" if has_interval else "no interval"
        return f"{self.value:.3f} ({ends})"


def mean(values: ArrayLike, seeds: ArrayLike) -> Estimate:
    """Undefined values are left out. With equal seeds, it is Student's interval over their means.

    >>> [round(x, 3) for x in mean([1, 3, 2, 4, 3, 5], [0, 0, 1, 1, 2, 2])[:4]]
    [6, 3.0, 0.516, 5.484]
    """
    by_seed = _defined(values, seeds).groupby(level=0)
    totals, counts = by_seed.sum(), by_seed.count()
    n = int(counts.sum())
    if len(counts) < 2:
        return Estimate(n, float(totals.sum() / n) if n else None)
    without = (totals.sum() - totals) / (n - counts)
    found = _jackknifed(n, float(totals.sum() / n), without.to_dict(), len(counts))
    is_tied = np.ptp(totals / counts) <= _ROUNDING and len(counts) < _FEWEST_TIED
    return found._replace(low=None, high=None, p_of_zero=None) if is_tied else found


def mean_of_independent(values: ArrayLike) -> Estimate:
    """For things that share no draw, such as monkeys."""
    return mean(values, np.arange(np.size(values)))


def ratio(succeeded: ArrayLike, seeds: ArrayLike) -> Estimate:
    """With Clopper and Pearson's interval. A seed's runs could all go one way, so it is one trial.

    >>> [round(x, 3) for x in ratio([1] * 17 + [0] * 3, range(20))[1:4]]
    [0.85, 0.621, 0.968]
    """
    found = mean(succeeded, seeds)
    if found.value is None or not found.without:
        return found
    trials = len(found.without)
    wins, losses = found.value * trials, (1 - found.value) * trials
    low = float(stats.beta.ppf(_TAIL, wins, losses + 1)) if wins else 0.0
    high = float(stats.beta.isf(_TAIL, wins + 1, losses)) if losses else 1.0
    shares = _defined(succeeded, seeds).groupby(level=0).mean()
    is_all_or_none = bool(shares.isin([0, 1]).all())
    return Estimate(found.n, found.value, low, high, None, found.without, True, is_all_or_none)


def rank_correlation(first: ArrayLike, second: ArrayLike, seeds: ArrayLike) -> Estimate:
    """Spearman's rho. Its interval and two-sided p-value are found on Fisher's scale."""
    pairs = np.array([first, second], dtype=float)
    is_defined = np.isfinite(pairs).all(axis=0)
    pairs, units = pairs[:, is_defined], np.asarray(seeds)[is_defined]
    value, n = _spearman(pairs), len(units)
    if math.isnan(value):
        return Estimate(n)
    without = {seed: _spearman(pairs[:, units != seed]) for seed in np.unique(units).tolist()}
    # A few runs reach +-1 by chance, and the interval would then shrink to a point.
    if not all(abs(rho) < 1 - _ROUNDING for rho in [value, *without.values()]):
        return Estimate(n, value)
    z = math.atanh(value)
    error = max(_error([*map(math.atanh, without.values())]), 1 / math.sqrt(max(n - 3, 1)))
    student = stats.t(len(without) - 1)
    low, high = (math.tanh(z + sign * student.isf(_TAIL) * error) for sign in (-1, 1))
    return Estimate(n, value, low, high, float(2 * student.sf(abs(z) / error)), without)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """A seed that is on both sides is left out of both at once."""
    n = first.n + second.n
    if first.value is None or second.value is None:
        return Estimate(n)
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(n, value)
    without = {
        seed: first.without.get(seed, first.value) - second.without.get(seed, second.value)
        for seed in {**first.without, **second.without}
    }
    is_coarse = first.is_all_or_none and second.is_all_or_none
    if _error([*without.values()]) > _ROUNDING and not is_coarse:
        seeds, most = (
            min(len(first.without), len(second.without)),
            1 if first.is_ratio else math.inf,
        )
        return _jackknifed(n, value, without, seeds, most)
    # Student's interval needs seeds that vary by degrees. Each side's own still holds.
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(n, value, value - below, value + above, None, without)


def pitman(first: "pd.Series[float]", second: "pd.Series[float]") -> Estimate:
    """The difference of two means, indexed by seed, with its two-sided permutation p-value.

    Only seeds on both sides count, and their sides swap together.
    It is exact up to 100,000 arrangements, and then seeded.

    >>> pitman(pd.Series([4, 5, 7]), pd.Series([1, 2, 4]))[:5]
    (6, 3.0, None, None, 0.25)
    """
    a, b = first.dropna(), second.dropna()
    gaps = (a.groupby(level=0).mean() - b.groupby(level=0).mean()).dropna()
    a, b = a[a.index.isin(gaps.index)], b[b.index.isin(gaps.index)]
    found = Estimate(len(a) + len(b), round(float(a.mean() - b.mean()), 12) if len(a) else None)
    if len(gaps) < 2:
        return found
    result = stats.permutation_test(
        (gaps,), np.mean, permutation_type="samples", n_resamples=PERMUTATIONS, batch=10_000, rng=0
    )
    return found._replace(p=float(result.pvalue))


def holm(p: "pd.Series[float]") -> "pd.Series[float]":
    """Corrected for being one of these tests.

    >>> holm(pd.Series([0.04, 0.01, None, 0.03])).round(2).tolist()
    [0.06, 0.03, nan, 0.06]
    """
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def curve_band(curves: pd.DataFrame, seeds: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """`mean`'s interval for each row at once. There is a column for each run.

    >>> np.round(curve_band(pd.DataFrame([[1, 3, 2, 4, 3, 5]]), [0, 0, 1, 1, 2, 2]), 3).tolist()
    [[0.516], [5.484]]
    """
    by_seed = curves.T.astype(float).groupby(np.asarray(seeds))
    totals, counts = by_seed.sum(), by_seed.count()
    without = ((totals.sum() - totals) / (counts.sum() - counts)).where(counts > 0)
    freedom = ((counts > 0).sum() - 1).clip(lower=0)
    half = -stdtrit(freedom, _TAIL) * without.std(ddof=0) * np.sqrt(freedom)
    middle = totals.sum() / counts.sum()
    return (middle - half).to_numpy(), (middle + half).to_numpy()


def _jackknifed(
    n: int, value: float, without: Mapping[object, float], seeds: int, most: float = math.inf
) -> Estimate:
    error = _error([*without.values()])
    half = -float(stdtrit(seeds - 1, _TAIL)) * error
    if error > _ROUNDING:
        p = float(2 * stdtr(seeds - 1, -abs(value) / error))
    else:  # the sign test, of seeds that agree exactly
        p = 2.0 ** (1 - seeds) if abs(value) > _ROUNDING else 1.0
    low, high = max(value - half, -most), min(value + half, most)
    return Estimate(n, value, low, high, None, without, p_of_zero=p)


def _error(left_out: list[float]) -> float:
    return float(np.std(left_out) * math.sqrt(len(left_out) - 1))


def _spearman(pairs: np.ndarray) -> float:
    if pairs.shape[1] < 3 or np.ptp(pairs, axis=1).min() == 0:
        return math.nan
    return float(np.corrcoef(stats.rankdata(pairs, axis=1))[0, 1])


def _defined(values: ArrayLike, seeds: ArrayLike) -> "pd.Series[float]":
    x = np.asarray(values, dtype=float)
    is_defined = np.isfinite(x)
    return pd.Series(x[is_defined], index=np.asarray(seeds)[is_defined], dtype=float)
