import itertools

import numpy as np
import pytest

from repro.language import codes
from repro.language.abbreviation import randomisation_test
from repro.language.symbols import Symbols


@pytest.mark.parametrize(
    ("alphabet", "l_token"), [(3, 5.2094), (5, 3.5466), (10, 2.8212), (40, 2.2948), (1000, 1.8664)]
)
def test_optimal_coding(alphabet, l_token):
    code = codes.optimal_code(1000, alphabet)
    assert len(set(code)) == 1000
    assert codes.lengths_of(code) @ codes.frequencies(1000) == pytest.approx(l_token, abs=5e-5)


def test_monkeys_give_each_input_its_own_legal_message_even_when_all_are_needed():
    everything = set(codes.optimal_code(7, 3))
    assert all(set(code) == everything for code in codes.monkey_codes(7, 3, 3))


def test_inputs_are_visited_by_frequency():
    rng, shares = np.random.default_rng(0), codes.frequencies(3)
    orders = [tuple(codes.visiting_order(shares, rng)) for _ in range(5000)]
    assert orders.count((1, 0, 2)) / 5000 == pytest.approx(3 / 11 * 6 / 8, abs=0.02)


def test_natural_words_are_distinct_and_share_letters():
    for language in codes.LANGUAGES:
        assert len(set(codes.natural_code(language, 5000))) == 5000
    assert codes.natural_code("English", 2) == [(1, 2, 3), (1, 4)]  # the, to


def test_the_randomisation_test_is_the_exact_one_with_ties_in_both_tails():
    lengths, shares = np.array([1, 3, 2, 3, 3]), codes.frequencies(5)
    gaps = np.array([np.dot(p, shares) for p in itertools.permutations(lengths)]) - lengths @ shares
    exact = (gaps < 1e-12).mean(), (gaps > -1e-12).mean()
    assert randomisation_test(lengths, shares) == pytest.approx(exact, abs=0.005)
    assert sum(exact) > 1.04


def test_a_constant_length_or_equal_frequencies_are_significant_in_neither_tail():
    assert randomisation_test(np.full(1000, 30), codes.frequencies(1000), 3000) == (1, 1)
    assert randomisation_test(np.arange(99), codes.frequencies(99, "uniform"), 3000) == (1, 1)


def test_controls_keep_lengths_and_unigrams_and_lose_repetition():
    symbols = Symbols.of([(s,) * n for s in range(1, 13) for n in range(9)])
    own, control = symbols.statistics(), symbols.control_statistics()
    assert own == pytest.approx([np.log2(12), np.log2(12), 1, 1])
    assert control.unigram_entropy == pytest.approx(own.unigram_entropy)
    assert control.repetition == pytest.approx(1 / 12, abs=0.01)
    assert control.bigram_entropy > 6


def test_bigrams_never_span_two_messages():
    assert Symbols.of([(1,), (1,), ()]).statistics() == (0, None, None, None)
    assert Symbols.of([(), ()]).control_statistics() == (None,) * 4
