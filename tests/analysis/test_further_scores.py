"""Information, concepts, TRE, Harris's words, and the bootstrap."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn import metrics

from repro.api import score
from repro.language import segmentation
from repro.language.concepts import concept_best_matching
from repro.language.items import Items
from tests.analysis.test_scores import PERFECT, A, languages

GRID = np.array(list(itertools.product(range(4), repeat=2)))


@given(languages)
@settings(max_examples=40)
def test_information_is_scikit_learns(rows):
    found = score(*zip(*rows, strict=True), end_mark=None, only="mutual_information,nmi,ami")
    labels = [[*map(str, column)] for column in zip(*rows, strict=True)]
    assert found.mutual_information == pytest.approx(
        metrics.mutual_info_score(*labels) / math.log(2), abs=1e-9
    )
    sizes = {len(set(column)) for column in labels}
    if sizes != {1}:
        assert found.nmi == pytest.approx(metrics.normalized_mutual_info_score(*labels), abs=1e-9)
    if sizes in ({1}, {len(rows)}):
        assert found.ami is None
    else:
        assert found.ami == pytest.approx(metrics.adjusted_mutual_info_score(*labels), abs=1e-9)


@given(languages)
@settings(max_examples=20)
def test_concept_best_matching_is_the_best_of_all_dictionaries(rows):
    concepts = {concept for _, meaning in rows for concept in enumerate(meaning)}
    met = Counter((s, c) for message, meaning in rows for s in message for c in enumerate(meaning))
    best = max(
        sum(met[pair] for pair in enumerate(c, 1)) for c in itertools.permutations(concepts, 3)
    )
    places = sum(max(len(message), 3) for message, _ in rows)
    messages, meanings = zip(*rows, strict=True)
    found = concept_best_matching(Items.of(messages, np.array(meanings)))
    assert found == (pytest.approx(best / places) if met else None)


def test_context_independence_by_hand():
    """x has a 3 times of 4, and 3 of a's 4 uses; y has b twice of 3, and 2 of b's 3."""
    found = score(["a a", "a b", "a b b"], list("xxy"), end_mark=None)
    assert found.context_independence == pytest.approx((9 / 16 + 4 / 9) / 2)


def test_tre_is_nothing_for_a_perfect_code_and_all_of_a_position_that_no_sum_predicts():
    assert score(PERFECT, A, end_mark=0, only="tre").tre == pytest.approx(0, abs=1e-3)
    latin = np.column_stack([GRID[:, 0], GRID.sum(1) % 4])
    assert score(latin, GRID, end_mark=None, only="tre").tre == pytest.approx(math.log(4), abs=1e-3)


def test_harris_finds_the_words_of_a_code_that_has_them():
    words = [["abc", "def", "ghi", "jkl"], ["mn", "op", "qr", "st"]]
    found = score(
        [[*words[0][a], *words[1][b]] for a, b in GRID], GRID, end_mark=None, also="harris"
    )
    assert (found.harris_boundaries, found.harris_words) == (1, 8)
    assert found.harris_topsim == pytest.approx(1)
    high = score(
        [[*words[0][a], *words[1][b]] for a, b in GRID],
        end_mark=None,
        only="harris",
        harris_threshold=2,
    )
    assert (high.harris_boundaries, high.harris_words, high.harris_topsim) == (0, 16, None)


@given(languages)
def test_harriss_boundaries_follow_their_definition(rows):
    messages, meanings = zip(*rows, strict=True)
    seen = Counter(
        m[i:j] for m in messages for i, j in itertools.combinations(range(len(m) + 1), 2)
    )

    def branching(context):
        shares = [seen[(*context, s)] / seen[context] for s in (1, 2, 3)]
        return sum(-p * math.log2(p) for p in shares if p)

    items = Items.of(messages, np.array(meanings))
    for m, words in zip(items.messages, segmentation.segmented(items, 0.1), strict=True):
        spans = itertools.combinations(range(len(m)), 2)
        cuts = {
            j for i, j in spans if j - i > 1 and branching(m[i:j]) - branching(m[i : j - 1]) > 0.1
        }
        assert [*itertools.accumulate(map(len, words))][:-1] == sorted(cuts)


def test_only_and_also_choose_the_keys():
    def keys(**options):
        return set(score(PERFECT, A, end_mark=0, **options).model_dump(exclude_unset=True))

    always = {"messages", "distinct", "symbols", "mean_length", "mean_steps", "entropy"}
    assert keys(only="posdis") == always | {"posdis", "notes", "reading"}
    assert keys(also="all") - keys() == {
        "ami",
        "tre",
        "harris_boundaries",
        "harris_words",
        "harris_topsim",
    }


def test_bootstrap_intervals_cover_the_whole_languages_scores():
    rng, names = np.random.default_rng(0), ["mean_length", "topsim", "cbm"]
    meanings = rng.integers(4, size=(3000, 3))
    symbols = np.where(
        rng.random((3000, 3)) < 0.8,
        meanings + 1 + 4 * np.arange(3),
        rng.integers(13, size=(3000, 3)),
    )
    whole, covered, widths = score(symbols, meanings, end_mark=0, only=names), [], []
    for rows in np.arange(3000).reshape(30, 100):
        found = score(symbols[rows], meanings[rows], end_mark=0, only=names, bootstrap=60)
        ends = np.array([found.intervals[name] for name in names]).T
        truth = [getattr(whole, name) for name in names]
        covered.append((ends[0] <= truth) & (truth <= ends[1]))
        widths.append([ends[1] - ends[0], [getattr(found, name) for name in names]])
    assert np.mean(covered, 0).min() >= 0.8
    widths, values = np.transpose(widths, (1, 0, 2))
    assert widths.mean(0) == pytest.approx(3.92 * values.std(0), rel=0.35)
