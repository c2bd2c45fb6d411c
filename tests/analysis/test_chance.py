"""Negative controls: a random language has no structure, however its rows are laid out."""

import itertools

import numpy as np
import pytest
from scipy.stats import kstest

from repro.api import score

MEANINGS = np.array(list(itertools.product(range(2), range(3), range(4))))
LANGUAGES = 30


def once(messages, rng):
    return messages, MEANINGS, None


def repeated_and_shuffled(messages, rng):
    rows = rng.permutation(np.arange(len(messages)).repeat(10))
    return messages[rows], MEANINGS[rows], None


def repeated_with_noise(messages, rng):
    noise = rng.integers(1, 9, (5 * len(messages), 1))
    return np.hstack([messages.repeat(5, 0), noise]), MEANINGS.repeat(5, 0), None


def counted(messages, rng):
    return messages, MEANINGS, rng.permutation(100 // np.arange(1, len(messages) + 1))


@pytest.fixture(scope="module", params=[once, repeated_and_shuffled, repeated_with_noise, counted])
def scored(request):
    rngs = map(np.random.default_rng, range(LANGUAGES))
    laid_out = (request.param(rng.integers(1, 9, (len(MEANINGS), 5)), rng) for rng in rngs)
    return [score(*language, end_mark=None) for language in laid_out]


def assert_about_zero(values):
    assert abs(np.mean(values)) < 3 * np.std(values) / np.sqrt(len(values))


@pytest.mark.parametrize("name", ["topsim", "mfc"])
def test_a_correlation_is_at_its_chance_level(scored, name):
    assert_about_zero([getattr(s, name) - getattr(s, f"{name}_chance") for s in scored])


def test_topsims_p_value_is_uniform(scored):
    assert kstest([s.topsim_p for s in scored], "uniform").pvalue > 0.01


def test_probes_are_at_chance_and_rules_are_rare(scored):
    for name, values in zip(scored[0].probes, (2, 3, 4), strict=True):
        assert_about_zero([s.probes[name] - 1 / values for s in scored])
    assert sum(len(s.rules) for s in scored) <= 0.1 * 3 * LANGUAGES


def test_disentanglement_is_low(scored):
    assert np.mean([(s.posdis, s.bosdis) for s in scored], axis=0).max() < 0.2


def test_repetition_is_that_of_its_control(scored):
    assert_about_zero([s.repetition - s.control_repetition for s in scored])


def test_the_p_values_of_abbreviation_are_uniform():
    found = []
    for rng in map(np.random.default_rng, range(LANGUAGES)):
        messages = [[1] * length for length in rng.integers(1, 9, len(MEANINGS))]
        rows = np.arange(len(messages)).repeat(rng.integers(1, 4, len(messages)))
        shares = 1 / (1 + rows) / np.bincount(rows)[rows]
        found.append(score([messages[r] for r in rows], MEANINGS[rows], shares, end_mark=None))
    for name in "p_shorter", "p_longer":
        assert kstest([getattr(s, name) for s in found], "uniform").pvalue > 0.01


def test_a_column_that_only_numbers_the_repeats_gives_no_structure():
    numbered = np.column_stack([MEANINGS.repeat(5, 0), np.tile(range(5), len(MEANINGS))])
    found = []
    for rng in map(np.random.default_rng, range(LANGUAGES // 2)):
        messages = rng.integers(1, 9, (len(MEANINGS), 5))
        found.append(score(messages.repeat(5, 0), numbered, end_mark=None))
    assert kstest([s.topsim_p for s in found], "uniform").pvalue > 0.01
    assert_about_zero([s.probes["attribute1"] - 1 / 2 for s in found])


def test_continuous_meanings_have_a_uniform_p_value_too():
    found = []
    for rng in map(np.random.default_rng, range(LANGUAGES)):
        messages, points = rng.integers(1, 5, (15, 4)), rng.random((15, 3))
        found.append(score(messages.repeat(4, 0), points.repeat(4, 0), end_mark=None).topsim_p)
    assert kstest(found, "uniform").pvalue > 0.01
