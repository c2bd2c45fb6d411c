import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

from repro.report import statistics
from repro.report.statistics import Estimate
from repro.report.verdicts import judge


def test_a_mean_has_students_interval_over_seeds():
    expected = pytest.approx((2, -0.48414, 4.48414), abs=1e-5)
    assert statistics.mean([1, 2, 3, None], range(4))[1:4] == expected
    assert statistics.mean([1, 2, 3] * 50, [0, 1, 2] * 50)[1:4] == expected
    assert statistics.mean([0.8, 1], [7, 7]) == Estimate(2, 0.9)
    assert statistics.mean([], []) == Estimate(0)


def test_a_value_is_pooled_over_runs():
    assert statistics.mean([1, 1, 1, 5], [0, 0, 0, 1]).value == 2


def test_a_ratio_has_the_exact_interval_and_a_trial_for_each_seed():
    exact = binomtest(3, 4).proportion_ci()
    assert statistics.ratio([1, 1, 1, 0] * 9, [0, 1, 2, 3] * 9)[1:4] == pytest.approx(
        (0.75, *exact)
    )
    assert statistics.ratio([0] * 28, [0] * 28) == Estimate(28, 0)


def test_few_seeds_that_tie_give_no_interval():
    assert statistics.mean([1] * 5, range(5)).low is None
    assert statistics.mean([1] * 6, range(6)).low == 1


@pytest.mark.parametrize("seeds", [5, 10, 20])
@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8, 0.9])
def test_a_difference_of_ratios_covers_when_one_side_always_converges(seeds, rate):
    always, covered = statistics.ratio([1] * seeds, range(seeds)), 0
    for wins in range(seeds + 1):
        other = statistics.ratio(np.arange(seeds) < wins, range(seeds))
        _, _, low, high, *_ = statistics.difference(always, other)
        assert -1 <= low < high <= 1
        covered += binom.pmf(wins, seeds, rate) * (low <= 1 - rate <= high)
    assert covered >= 0.95


def test_a_rank_correlation_is_no_surer_for_repeating_its_seeds():
    x, y = [1, 2, 3, 4, 5, 6, 700], [2, 1, 4, 3, 7, 5, 6]
    once = statistics.rank_correlation(x, y, range(7))
    often = statistics.rank_correlation(x * 20, y * 20, [*range(7)] * 20)
    assert once.value == often.value == pytest.approx(1 - 6 * 10 / (7**3 - 7))
    assert once.low < 0 < often.low < 0.6
    assert statistics.rank_correlation([1, 2, 3], [5, 5, 5], range(3)) == Estimate(3)
    assert statistics.rank_correlation(x, x, range(7)).low is None
    assert statistics.rank_correlation(x, y, [0] * 7).low is None


def test_the_permutation_test_swaps_whole_seeds():
    values = pd.Series([x / 20 for x in range(20)])
    assert statistics.pitman(values, values + 1).p < 1e-4
    assert statistics.pitman(values, values[::-1].reset_index(drop=True)).p > 0.5
    in_three_seeds = values.set_axis(values.index % 3)
    assert statistics.pitman(in_three_seeds, in_three_seeds + 1).p == 0.25
    assert statistics.pitman(values[:1], values).p is None


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (Estimate(5, 0.85, 0.1, 1), "match"),
        (Estimate(10, 0.7, 0.4, 0.9), "match"),
        (Estimate(1, 0.9), "match"),
        (Estimate(5, 0.6, 0.5, 0.69), "differs"),
        (Estimate(5, 0.95, 0.91, 0.99), "differs"),
        (Estimate(5, 0.6, 0.5, 0.71), "inconclusive"),
        (Estimate(1, 0.1), "inconclusive"),
        (Estimate(0), "inconclusive"),
    ],
)
def test_verdicts(ours, verdict):
    assert judge(ours, 0.8, 0.1, "compact") == judge(ours, 0.8, 0.1, "paper") == verdict
    assert judge(ours, 0.8, 0.1, "quick") == judge(ours, 0.8, 0.1, "paper-modified") == "not judged"
