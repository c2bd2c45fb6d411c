"""Each convention of topsim, against SciPy on all pairs."""

import itertools
from collections import Counter

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, spearmanr

from repro.api import score
from repro.language import correlation

RNG = np.random.default_rng(0)
VALUES = RNG.integers(1, 4, (40, 3)).repeat(RNG.integers(1, 3, 40), 0)
MESSAGES = [[*row[: RNG.integers(4)], *RNG.integers(1, 3, RNG.integers(2))] for row in VALUES]
ONE_HOTS = np.hstack([np.eye(3)[column - 1] for column in VALUES.T])

OF_MESSAGES = {
    "edit": Levenshtein.distance,
    "normalised-edit": lambda a, b: Levenshtein.distance(a, b) / max(len(a), len(b), 1),
    "hamming": lambda a, b: sum(x != y for x, y in itertools.zip_longest(a, b)),
    "jaccard": lambda a, b: (
        1 - (Counter(a) & Counter(b)).total() / (Counter(a) | Counter(b)).total() if a or b else 0
    ),
}
MEANINGS = {  # as given, and as vectors
    "numbers": (VALUES, VALUES),
    "one-hots": (ONE_HOTS, ONE_HOTS),
    "blocks": (np.eye(3)[VALUES - 1], ONE_HOTS),
    "words": (np.array(list("-abc"))[VALUES], ONE_HOTS),
    "flags": (np.column_stack([np.full(len(VALUES), 1), VALUES % 2]),) * 2,
}


def expected(messages, meanings, vectors, by):
    form = [OF_MESSAGES[messages](*pair) for pair in itertools.combinations(MESSAGES, 2)]
    test = {"spearman": spearmanr, "pearson": pearsonr}[by]
    return pytest.approx(test(np.round(form, 9), pdist(vectors, meanings).round(9))[0])


@pytest.fixture(autouse=True)
def in_several_blocks(monkeypatch):
    monkeypatch.setattr(correlation, "_PAIRS_AT_ONCE", 500)


@pytest.mark.parametrize("by", ["spearman", "pearson"])
@pytest.mark.parametrize("distance", OF_MESSAGES)
def test_distances_of_messages(distance, by):
    found = score(
        MESSAGES, VALUES, end_mark=None, message_distance=distance, correlation=by, only="topsim"
    )
    assert found.topsim == expected(distance, "hamming", VALUES, by)
    assert found.notes["topsim"].startswith(by.title())


@pytest.mark.parametrize("by", ["spearman", "pearson"])
@pytest.mark.parametrize("distance", ["hamming", "jaccard", "euclidean", "cosine"])
@pytest.mark.parametrize("kind", MEANINGS)
def test_distances_of_meanings(kind, distance, by):
    given, vectors = MEANINGS[kind]
    vectors = ONE_HOTS if (kind, distance) == ("numbers", "jaccard") else vectors
    options = {"meaning_distance": distance, "correlation": by, "only": "topsim"}
    found = score(MESSAGES, given, end_mark=None, **options)
    assert found.topsim == expected("edit", distance, vectors, by)


def test_the_chance_level_and_the_test_follow_the_convention():
    messages, meanings = (
        [[1], [1, 2], [2, 2, 1], [2], [3, 1]],
        np.array([[1, 1], [1, 3], [4, 1], [2, 2], [5, 9]]),
    )
    options = {"message_distance": "jaccard", "meaning_distance": "cosine", "end_mark": None}
    counts = [3, 1, 2, 1, 1]
    found = score(messages, meanings, counts, **options)
    every = np.array(
        [
            score(messages, meanings[[*order]], counts, only="topsim", **options).topsim
            for order in itertools.permutations(range(5))
        ]
    )
    assert found.topsim_chance == pytest.approx(every.mean(), abs=0.02)
    assert found.topsim_p == pytest.approx((every >= found.topsim - 1e-9).mean(), abs=0.04)


def test_a_meaning_of_zeros_has_no_cosine():
    found = score(MESSAGES, VALUES * (VALUES[:, :1] > 1), end_mark=None, meaning_distance="cosine")
    assert (found.topsim, found.topsim_chance, found.topsim_p) == (None,) * 3
    assert "all zeros" in found.notes["topsim"]
