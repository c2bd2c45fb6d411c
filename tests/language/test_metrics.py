import itertools
from collections import Counter

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from repro.games.signaling.measures import measure
from repro.language.corpus import Corpus
from repro.language.held_out import held_out_measures
from repro.language.items import Items
from repro.language.probes import in_sample_probes

FOUR_MEANINGS = [[0, 0], [0, 1], [1, 0], [1, 1]]


def noisy_corpus(size):
    rng = np.random.default_rng(0)
    meanings = rng.integers(2, size=(size, 3))
    symbols = np.hstack([meanings[:, :2] + [1, 3], rng.integers(3, size=(size, 2))])
    symbols[rng.random(size) < 0.2, 0] = 1
    return Corpus.cut(symbols, meanings)


def multiset_jaccard(a, b):
    return 1 - (Counter(a) & Counter(b)).total() / (Counter(a) | Counter(b)).total()


@pytest.mark.parametrize(
    ("name", "of_a_pair"),
    [
        ("mfc", multiset_jaccard),
        ("mfc_levenshtein", Levenshtein.distance),
        ("mfc_normalised_levenshtein", Levenshtein.normalized_distance),
    ],
)
def test_the_correlation_is_scipys_over_all_pairs(name, of_a_pair):
    corpus = noisy_corpus(120)
    form = [round(of_a_pair(*pair), 12) for pair in itertools.combinations(corpus.lists(), 2)]
    meaning = [(a != b).sum() for a, b in itertools.combinations(corpus.meanings, 2)]
    expected = stats.pearsonr(form, meaning).statistic, stats.spearmanr(form, meaning).statistic
    found = measure(corpus, ["a", "b", "c"])
    assert (found[name], found[f"{name}_spearman"]) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([[1, 3, 0, 1, 1], [1, 4, 0, 2, 2], [2, 3, 0, 2, 2], [2, 4, 0, 1, 1]], 1),
        ([[0, 0, 0], [2, 0, 0], [1, 0, 0], [1, 2, 0]], 0.632456),
        ([[0, 1, 3], [0, 1, 4], [0, 2, 3], [0, 2, 4]], None),
    ],
)
def test_what_follows_an_end_mark_is_not_compared(messages, expected):
    found = measure(Corpus.cut(messages, FOUR_MEANINGS), ["a", "b"])
    assert found["mfc_levenshtein_spearman"] == pytest.approx(expected, abs=1e-6)


def test_a_probe_is_a_tree_on_every_message():
    corpus = noisy_corpus(500)
    bags = corpus.bags()
    for values, probe in zip(corpus.meanings.T, in_sample_probes(corpus), strict=True):
        tree = DecisionTreeClassifier(max_depth=64).fit(bags, values)
        assert probe == pytest.approx(tree.score(bags, values))


def test_cross_validation_sees_through_a_memorised_attribute():
    rng = np.random.default_rng(0)
    meanings = rng.integers(2, size=(600, 2))
    corpus = Corpus.cut(np.hstack([meanings[:, :1] + 1, rng.integers(3, 30, (600, 6))]), meanings)
    held_out = held_out_measures(Items.of_corpus(corpus), ["named", "unnamed"])
    assert min(in_sample_probes(corpus)) > 0.99
    assert held_out["probe_named_cv"] == 1
    assert held_out["probe_unnamed_cv"] == pytest.approx(0.5, abs=0.08)
