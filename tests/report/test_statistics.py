import math

import pytest

from repro.report import statistics
from repro.report.statistics import Estimate
from repro.report.verdicts import judge


def test_a_mean_has_students_interval():
    assert statistics.mean([1, 2, 3, None])[:4] == pytest.approx(
        (3, 2, -0.48414, 4.48414), abs=1e-5
    )
    assert statistics.mean([0.9]) == Estimate(1, 0.9)
    assert statistics.mean([]) == Estimate(0)


def test_a_rank_correlation_has_fishers_interval():
    found = statistics.rank_correlation([1, 2, 3, 4, 5, 6, 700], [2, 1, 4, 3, 7, 5, 6])
    rho = 1 - 6 * 10 / (7**3 - 7)
    low, high = (math.tanh(math.atanh(rho) + z / math.sqrt(7 - 3)) for z in (-1.95996, 1.95996))
    assert found == pytest.approx((7, rho, low, high, 0.02345), abs=1e-5)
    assert statistics.rank_correlation([1, 2, 3], [5, 5, 5]) == Estimate(3)
    assert statistics.rank_correlation([1, 2, 3, 4], [1, 2, 3, 4]).low is None


def test_the_permutation_test_finds_a_shift_and_only_a_shift():
    values = [x / 20 for x in range(20)]
    assert statistics.pitman(values, [x + 1 for x in values]).p < 1e-4
    assert statistics.pitman(values[::2], values[1::2]).p > 0.5
    assert statistics.pitman([1], values).p is None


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
