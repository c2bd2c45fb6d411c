import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis.strategies import integers, lists, tuples
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import pdist
from scipy.stats import entropy, spearmanr
from sklearn.metrics import mutual_info_score

from repro.analysis import structure as module
from repro.api import InputError, score
from repro.language import correlation, disentanglement
from repro.language.items import Items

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
        (("a b",), "not be one string"),
        ((PERFECT, {"x": "aabb", "Frequency": [4, 3, 2, 1]}), "give Frequency as frequencies"),
        ((7,), "messages must have a row for each"),
        ((PERFECT, 7), "meanings must have a row for each"),
        ((PERFECT, np.ones((4, 2, 2))), "must be a number or a word"),
        ((PERFECT, None, "abcd"), "frequencies must be numbers"),
        ((PERFECT, None, A), "one for each row"),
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
        patch.setattr(correlation, "_PAIRS_AT_ONCE", 50)
        ours = correlation.topsim(Items.of(messages, np.array(meanings)))
    varies = len(set(form)) > 1 and len(set(meaning)) > 1
    assert ours == (pytest.approx(spearmanr(form, meaning)[0]) if varies else None)


@given(languages)
def test_posdis_and_bosdis_follow_their_definitions(rows):
    messages, meanings = zip(*rows, strict=True)

    def mean_gap(variables):
        gaps = []
        if (np.ptp(meanings, axis=0) > 0).sum() < 2:
            return None
        for variable in (v for v in variables if len(set(v)) > 1):
            *_, second, first = sorted(
                mutual_info_score(variable, a) for a in np.transpose(meanings)
            )
            gaps.append((first - second) / entropy(list(Counter(variable).values())))
        return pytest.approx(np.mean(gaps), abs=1e-9) if gaps else None

    positions = itertools.zip_longest(*messages, fillvalue=0)
    counts = ([message.count(symbol) for message in messages] for symbol in (1, 2, 3))
    assert disentanglement.posdis(Items.of(messages, np.array(meanings))) == mean_gap(positions)
    assert disentanglement.bosdis(Items.of(messages, np.array(meanings))) == mean_gap(counts)


def test_the_permutation_test_counts_ties():
    """8 of the 24 orders of A keep every distance."""
    assert score(PERFECT, A, end_mark=0).topsim_p == pytest.approx(1 / 3, abs=0.05)


def test_repeated_rows_leave_the_zipf_measures_alone():
    rows = [[1], [1, 2], [2, 2, 1], [2]], A, [8, 4, 0, 1]
    once, thrice = (score(*(column * n for column in rows), end_mark=None) for n in (1, 3))
    for name in "l_type", "l_token", "optimal_l_token":
        assert getattr(thrice, name) == pytest.approx(getattr(once, name))
    assert thrice.p_shorter == pytest.approx(once.p_shorter, abs=0.01)


def test_a_useless_end_mark_is_pointed_out_and_row_names_are_left_out():
    meanings = dict(zip("xy", np.transpose(A * 3), strict=True))
    clean = score(PERFECT * 3, meanings, end_mark=0)
    named = score(PERFECT * 3, {"trial": range(12), **meanings}, end_mark=0)
    assert named.reading == ["Left out, as names that differ for every meaning: trial."]
    assert named.model_copy(update={"reading": []}) == clean
    names = {"object": range(12), **meanings}
    twice = score(PERFECT * 6, {name: [*x, *x] for name, x in names.items()}, end_mark=0)
    assert score(PERFECT * 3, names, [2] * 12, end_mark=0).probes == twice.probes
    assert "never occurs" in score(PERFECT, end_mark="<eos>").reading[0]


def test_a_perfect_code_scores_exactly_one_though_its_positions_share_symbols():
    for shape in (3, 3), (4, 4), (80, 80), (2, 2, 2), (5, 3, 4):
        meanings = np.array(list(itertools.product(*map(range, shape))))
        found = score(meanings, meanings, end_mark=None)
        assert (found.posdis, *found.probes.values()) == (1,) * (1 + len(shape))
        assert {rule.share for rules in found.rules.values() for rule in rules[1:]} == {1}
        assert score(meanings + 10 * np.arange(len(shape)), meanings, end_mark=None).bosdis <= 1
    assert score(PERFECT * 7, A * 7, end_mark=0).bosdis == 1


def test_an_attribute_that_is_never_named_is_at_chance_and_not_below_it():
    meanings = np.array(list(itertools.product(range(2), repeat=5)))
    found = score(meanings[:, 1:] + [1, 3, 5, 7], meanings, end_mark=0)
    assert list(found.probes.values()) == [0.5, 1, 1, 1, 1]
    assert "attribute1" not in found.rules


def test_a_lone_attribute_has_no_meaning_to_hold_out():
    found = score([[i] for i in range(8)] * 5, list(range(8)) * 5, end_mark=None)
    assert found.probes == {"attribute1": None}
    assert (found.topsim_chance, found.topsim_p) == (pytest.approx(found.topsim), 1)


@pytest.mark.parametrize("as_given", [np.asarray, torch.tensor, pd.DataFrame])
def test_continuous_meanings_have_a_distance_and_no_categories(as_given):
    points = np.random.default_rng(0).random((60, 2))
    messages = [[1] * int(8 * x) + [2] * int(8 * y) for x, y in points]
    found = score(messages, as_given(points), end_mark=None)
    edits = [Levenshtein.distance(*pair) for pair in itertools.combinations(messages, 2)]
    assert found.topsim == pytest.approx(spearmanr(edits, pdist(points))[0])
    assert (found.posdis, found.bosdis, *found.probes.values()) == (None,) * 4
    assert found.topsim_p == 0.001
    assert "Euclidean" in found.notes["topsim"]


def test_a_few_fractions_are_categories_and_a_mix_has_gowers_distance():
    assert structure(PERFECT, np.array(A) / 2 + 0.25) == structure(PERFECT)
    sizes, colors = np.linspace(0.1, 3, 20), ["red", "blue"] * 10
    messages = [[color, *"x" * int(2 * size)] for color, size in zip(colors, sizes, strict=True)]
    found = score(messages, {"color": colors, "size": sizes}, end_mark=None)
    apart = pdist(np.column_stack([np.arange(20) % 2, sizes / np.ptp(sizes)]), "cityblock")
    edits = [Levenshtein.distance(*pair) for pair in itertools.combinations(messages, 2)]
    assert found.topsim == pytest.approx(spearmanr(edits, apart.round(9))[0])
    assert found.probes == {"color": 1, "size": None}


def test_meanings_may_be_a_one_hot_for_each_attribute():
    assert structure(PERFECT, torch.eye(2)[torch.tensor(A)]) == structure(PERFECT)


def test_flags_stay_attributes_beside_one_hots():
    rng = np.random.default_rng(0)
    meanings, messages = rng.integers([2, 4, 2, 3, 2], size=(80, 5)), rng.integers(1, 4, (80, 3))
    blocks = [
        np.eye(top + 1)[x] if top > 1 else x
        for x, top in zip(meanings.T, meanings.max(0), strict=True)
    ]
    assert structure(messages, np.column_stack(blocks)) == pytest.approx(
        structure(messages, meanings)
    )


@given(languages, lists(integers(1, 4), min_size=25, max_size=25))
@settings(max_examples=15)
def test_counts_score_as_that_many_rows(rows, counts):
    counts = counts[: len(rows)]
    counted = score(*zip(*rows, strict=True), counts, end_mark=None).model_dump()
    repeated = [row for row, count in zip(rows, counts, strict=True) for _ in range(count)]
    for name, value in score(*zip(*repeated, strict=True), end_mark=None).model_dump().items():
        if value is not None and name not in ("notes", "reading"):
            assert counted[name] == (pytest.approx(value) if type(value) is float else value)


def test_huge_counts_cost_no_more_and_shares_weight_only_the_zipf_measures():
    messages = [[1], [1, 2], [2, 2, 1], [2]]
    huge = score(messages, A, [8e12, 4e12, 2e12, 2e12], end_mark=None)
    shares = score(messages, A, [0.5, 0.25, 0.125, 0.125], end_mark=None)
    assert (huge.messages, huge.mean_length, huge.l_token) == (16e12, 1.5, 2.5)
    assert (shares.messages, shares.mean_length, shares.l_token) == (4, 1.75, 2.5)
    assert shares.topsim == score(messages, A, end_mark=None).topsim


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
    for name, size in {"EXACT_TOPSIM_ITEMS": 10, "TOPSIM_SAMPLE": 30}.items():
        monkeypatch.setattr(module, name, size)
    repeated = score(PERFECT * 500, A * 500, end_mark=0)
    assert repeated.topsim == pytest.approx(1)
    assert "all pairs of all messages" in repeated.notes["topsim"]
    varied = score([[i + 1] for i in range(40)] * 2, list(range(40)) * 2, end_mark=0)
    assert "sample of 30 messages" in varied.notes["topsim"]
