import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis.strategies import integers, lists, tuples
from rapidfuzz.distance import Levenshtein
from scipy.stats import entropy, spearmanr
from sklearn.metrics import mutual_info_score

from repro.analysis import scores as module
from repro.api import InputError, score
from repro.language import disentanglement, topsim

A = [[0, 0], [0, 1], [1, 0], [1, 1]]
PERFECT = [[1, 3, 0, 1, 1], [1, 4, 0, 2, 2], [2, 3, 0, 2, 2], [2, 4, 0, 1, 1]]

languages = lists(
    tuples(lists(integers(1, 3), max_size=4).map(tuple), tuples(*[integers(0, 2)] * 3)),
    min_size=3,
    max_size=25,
)


def structure(messages, meanings=A):
    found = score(messages, meanings, end_mark=0)
    return found.topsim, found.posdis, found.bosdis


def test_junk_after_the_end_mark_is_never_compared():
    assert structure(PERFECT) == pytest.approx((1, 1, 1))


def test_empty_messages_have_no_entropy_and_no_structure():
    found = score([[0, 1, 3], [0, 1, 4], [0, 2, 3], [0, 2, 4]], A, end_mark=0)
    assert (found.entropy, found.topsim, found.posdis, found.bosdis) == (0, None, None, None)
    assert found.notes["topsim"].startswith("undefined")
    assert "NaN" not in found.model_dump_json()


def test_padding_is_not_compared():
    found = structure([[0, 0, 0], [2, 0, 0], [1, 0, 0], [1, 2, 0]])
    assert found[::2] == pytest.approx((0.632456, 1), abs=1e-6)


def test_a_constant_position_is_left_out_of_posdis():
    assert structure([[1, 3, 7], [1, 4, 7], [2, 3, 7], [2, 4, 7]])[1] == pytest.approx(1)


def test_a_single_attribute_leaves_posdis_and_bosdis_undefined():
    assert structure(PERFECT, [0, 0, 1, 1])[1:] == (None, None)


def test_concatenated_one_hots_score_as_their_integers():
    rng = np.random.default_rng(0)
    meanings, messages = rng.integers([3, 2, 4], size=(50, 3)), rng.integers(1, 4, size=(50, 3))
    hot = np.hstack([np.eye(5)[column] for column in meanings.T])  # some values never occur
    assert structure(messages, hot) == pytest.approx(structure(messages, meanings))
    assert "one-hots" in score(messages, hot, end_mark=0).reading[0]
    partly = np.column_stack([hot[:, :10], meanings[:, 2]])
    assert structure(messages, partly) == pytest.approx(structure(messages, meanings))


def test_symbols_and_steps_are_two_lengths():
    found = score([[1, 2, 3], [1, 2, 0], [0, 5, 5]], end_mark=0)
    assert (found.mean_length, found.mean_steps) == pytest.approx((5 / 3, 7 / 3))


def test_lists_tensors_words_and_frames_give_the_same_scores():
    words = ["ba di", "ba ko", "mu di", "mu ko"]
    expected = structure(PERFECT)
    assert structure(torch.tensor(PERFECT), torch.tensor(A).float()) == expected
    assert structure(list(torch.tensor(PERFECT)), pd.DataFrame(A)) == expected
    assert structure(pd.Series(words), {"x": "aabb", "y": np.array([5, 6, 5, 6])}) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "no messages"),
        ((PERFECT, A[:3]), "4 messages, and 3 of attribute1"),
        ((PERFECT, [[0, 0], [0], [1, 0], [1, 1]]), "meaning 2 has 1 values"),
        ((PERFECT, [0, 1, np.nan, 1]), "missing value"),
        ((PERFECT, None, [1, -1, 1, 1]), "not negative"),
        (([[0.5]],), "a symbol is a whole number"),
        (([[1] * 1001],), "pass the limit of 1,000"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        score(*arguments, end_mark=0)


@given(languages)
def test_topsim_is_spearmans_over_all_pairs(rows):
    pairs = list(itertools.combinations(rows, 2))
    form = [Levenshtein.distance(a[0], b[0]) for a, b in pairs]
    meaning = [sum(np.not_equal(a[1], b[1])) for a, b in pairs]
    messages, meanings = zip(*rows, strict=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(topsim, "_PAIRS_AT_ONCE", 50)
        ours = topsim.topsim(messages, np.array(meanings))
    varies = len(set(form)) > 1 and len(set(meaning)) > 1
    assert ours == (pytest.approx(spearmanr(form, meaning)[0]) if varies else None)


@given(languages)
def test_posdis_and_bosdis_follow_their_definitions(rows):
    messages, meanings = zip(*rows, strict=True)

    def mean_gap(variables):
        gaps = []
        for variable in (v for v in variables if len(set(v)) > 1):
            *_, second, first = sorted(
                mutual_info_score(variable, a) for a in np.transpose(meanings)
            )
            gaps.append((first - second) / entropy(list(Counter(variable).values())))
        return pytest.approx(np.mean(gaps), abs=1e-9) if gaps else None

    positions = itertools.zip_longest(*messages, fillvalue=0)
    counts = ([message.count(symbol) for message in messages] for symbol in (1, 2, 3))
    assert disentanglement.posdis(messages, np.array(meanings)) == mean_gap(positions)
    assert disentanglement.bosdis(messages, np.array(meanings)) == mean_gap(counts)


def test_the_permutation_test_counts_ties():
    """8 of the 24 orders of A keep every distance."""
    assert score(PERFECT, A, end_mark=0).topsim_p == pytest.approx(1 / 3, abs=0.05)


def test_repeated_rows_are_pointed_out_and_leave_the_zipf_measures_alone():
    rows = [[1], [1, 2], [2, 2, 1], [2]], A, [8, 4, 0, 1]
    once, thrice = (score(*(column * n for column in rows), end_mark=None) for n in (1, 3))
    for name in "l_type", "l_token", "optimal_l_token":
        assert getattr(thrice, name) == pytest.approx(getattr(once, name))
    assert thrice.p_shorter == pytest.approx(once.p_shorter, abs=0.01)
    assert (once.reading, "12 rows hold 4 distinct" in thrice.reading[0]) == ([], True)


def test_a_useless_end_mark_or_attribute_is_pointed_out():
    first, second = score(PERFECT, {"trial": range(4), "x": "aabb"}, end_mark="<eos>").reading
    assert "never occurs" in first
    assert second.startswith("trial differs in every row")


def test_probes_are_held_out_even_when_the_file_is_sorted():
    meanings = list(itertools.product(range(8), range(5)))
    found = score([[10 + b, 20 + i] for i, (_, b) in enumerate(meanings)], meanings, end_mark=0)
    assert found.probes["attribute2"] == 1
    assert found.probes["attribute1"] < 0.3


def test_rules_tell_counts_apart():
    found = score(["", "a", "a a a", "a a a a"] * 3, list("xyzz") * 3, end_mark=None)
    assert {(r.condition, r.value, r.messages) for r in found.rules["attribute1"]} == {
        ('no "a"', "x", 3),
        ('exactly 1 "a"', "y", 3),
        ('2 or more "a"', "z", 6),
    }


def test_topsim_is_exact_where_few_are_distinct_and_else_says_its_sample(monkeypatch):
    for name, size in {"EXACT_TOPSIM_ITEMS": 10, "TOPSIM_SAMPLE": 30, "MANTEL_SAMPLE": 20}.items():
        monkeypatch.setattr(module, name, size)
    repeated = score(PERFECT * 500, A * 500, end_mark=0)
    assert repeated.topsim == pytest.approx(1)
    assert "all pairs of all messages" in repeated.notes["topsim"]
    varied = score([[i + 1] for i in range(40)] * 2, list(range(40)) * 2, end_mark=0)
    assert "sample of 30 messages" in varied.notes["topsim"]
