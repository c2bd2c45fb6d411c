import math

import pytest

from repro.language.word_order import SYMBOLS, grammar, measures, patterns_of


def spelled(symbols):
    return " ".join(SYMBOLS[symbol] for symbol in symbols if symbol)


def utterances(language, path, markers=True, most=4):
    found = grammar(language, markers, most)
    row = [*map(spelled, found.steps)].index(path)
    return found.words[row][found.patterns[found.segments[row]]], found.words[row]


@pytest.mark.parametrize(("most", "paths"), [(3, 1092), (4, 9840), (5, 88_572)])
def test_each_path_is_there_once(most, paths):
    steps = grammar("forward", True, most).steps
    assert len(steps) == len(set(map(tuple, steps.tolist()))) == paths


@pytest.mark.parametrize(
    ("language", "markers", "expected"),
    [
        ("forward", False, ["up 2 left 1 down 3"]),
        ("backward", True, ["M3 down 3 M2 left 1 M1 up 2"]),
        ("shuffled-2", False, ["left 1 down 3 up 2"]),
    ],
)
def test_a_fixed_order_skips_the_segments_that_a_path_lacks(language, markers, expected):
    said, _ = utterances(language, "UP UP LEFT DOWN DOWN DOWN", markers)
    assert [*map(spelled, said)] == expected


def test_a_free_order_has_every_order_equally_often():
    said, _ = utterances("free", "UP UP LEFT")
    assert sorted(map(spelled, said)) == ["M1 up 2 M2 left 1"] * 12 + ["M2 left 1 M1 up 2"] * 12
    said, words = utterances("free", "UP LEFT UP RIGHT")
    found = measures(said[:, :-1].tolist(), words[None].repeat(24, 0), "free")
    assert (found["order_entropy"], found["forward_share"]) == pytest.approx((math.log(24), 1 / 24))
    assert (found["markers_per_phrase"], found["unparsed_share"], found["length"]) == (1, 0, 12)


@pytest.mark.parametrize(
    ("language", "count", "split"),
    [("local", 48, 0), ("long-distance", 144, 2 / 3), ("control-2", 48, 0.5)],
)
def test_the_dependency_languages_have_their_sizes(language, count, split):
    said, words = utterances(language, "UP LEFT UP")
    assert len(set(map(spelled, said))) == len(said) == count
    found = measures(said[:, :-1].tolist(), words[None].repeat(count, 0), language)
    assert (found["split_share"], found["unparsed_share"]) == pytest.approx((split, 0))
    assert set(patterns_of(language, True, 3)) <= set(patterns_of("long-distance", True, 3))


def test_an_order_counts_even_if_its_words_are_wrong():
    said, _ = utterances("long-distance", "UP LEFT UP")
    _, other = utterances("long-distance", "DOWN LEFT UP")
    found = measures(said[:, :-1].tolist(), other[None].repeat(144, 0), "long-distance")
    assert (found["split_share"], found["unparsed_share"]) == pytest.approx((2 / 3, 1))


@pytest.mark.parametrize(
    ("said", "parses", "markers"),
    [
        ("M2 left 1 M1 up 2", True, 1),
        ("up 2 M2 left 1", True, 0.5),
        ("M1 left 1 M2 up 2", False, 1),
        ("M1 up 2", False, 0.5),
        ("M1 up 2 M2 left 1 up", False, 1),
        ("M1 up 2 M2", False, 1),
        ("", False, 0),
    ],
)
def test_an_utterance_parses_if_it_has_each_phrase_once_and_no_wrong_marker(said, parses, markers):
    _, words = utterances("forward", "UP UP LEFT", most=2)
    found = measures([[*map(SYMBOLS.index, said.split())]], words[None], "forward")
    assert (found["unparsed_share"], found["markers_per_phrase"]) == (not parses, markers)
