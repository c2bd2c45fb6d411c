"""The scores of the messages themselves."""

from dataclasses import replace

import numpy as np

from repro.analysis import structure
from repro.analysis.case import Case, Found
from repro.language import abbreviation, codes, segmentation
from repro.language.corpus import Floats, distinct_rows
from repro.language.information import entropy
from repro.language.items import Items
from repro.language.symbols import Symbols

CONTROL_TOKENS = 1_000_000

_LENGTHS_REASSIGNED = 200_000_000
_NO_BIGRAMS = "no message has two symbols"


def counts(case: Case) -> tuple[Found, ...]:
    items, language = case.items, case.language
    steps = np.average(language.steps, weights=language.counts)
    return (
        Found(items.total, ""),
        Found(len(set(items.messages)), ""),
        Found(len(items.symbols()), "distinct, without the end mark"),
        Found(float(steps), "with the end mark"),
    )


def length_and_entropy(case: Case) -> tuple[Found, Found]:
    uses = np.bincount(case.items.message_numbers()[1], case.items.counts).astype(float)
    return (
        Found(_mean_length(case.items), "symbols, without the end mark"),
        Found(entropy(uses), "of whole messages, in bits"),
    )


def symbol_statistics(case: Case) -> tuple[Found, ...]:
    own = Symbols.of(case.items.messages, case.items.counts).statistics()
    return (
        Found(own.unigram_entropy, "in bits", "there are no symbols"),
        Found(own.bigram_entropy, "in bits", _NO_BIGRAMS),
        Found(own.repetition, "the share of bigrams that repeat a symbol", _NO_BIGRAMS),
    )


def controls(case: Case) -> tuple[Found, Found]:
    some = _with_symbols(case.items, CONTROL_TOKENS)
    found = Symbols.of(some.rows()).control_statistics()
    how = f"with the symbols of {case.which(some)} shuffled"
    return Found(found.bigram_entropy, how, _NO_BIGRAMS), Found(found.repetition, how, _NO_BIGRAMS)


def harris(case: Case) -> tuple[Found, ...]:
    threshold, some = case.scoring.harris_threshold, case.items
    if codes.lengths_of(some.messages, False).sum() > segmentation.MOST_SYMBOLS:
        some = _with_symbols(some, segmentation.MOST_SYMBOLS)
    numbers: dict[tuple[int, ...], int] = {}
    messages = [
        tuple(numbers.setdefault(word, len(numbers) + 1) for word in words)
        for words in segmentation.segmented(some, threshold)
    ]
    cuts = np.average(np.maximum(codes.lengths_of(messages, False) - 1, 0), weights=some.counts)
    of_words = Found(None, "", "there are no meanings")
    if case.language.attributes:
        of_words = structure.topsim(replace(case, items=some._replace(messages=messages)))
    how = f"in a message, where entropy rises by over {threshold:g} bits; {case.which(some)}"
    return (
        Found(float(cuts), how),
        Found(len(numbers), "distinct, between those boundaries"),
        of_words._replace(convention="topsim, with those words for symbols"),
    )


def mean_lengths(case: Case) -> tuple[Found, ...]:
    (lengths, shares), symbols, optimal = _inputs(case), len(case.language.symbols), None
    if symbols >= 2:
        code = codes.optimal_code(len(shares), symbols + 1)
        optimal = float(codes.lengths_of(code) @ np.sort(shares)[::-1])
    return (
        Found(float(lengths.mean()), f"with the end mark, over {len(shares):,} inputs"),
        Found(float(lengths @ shares), "the same, weighted by frequency"),
        Found(optimal, "of the shortest code with these symbols", "there are under two symbols"),
    )


def abbreviation_test(case: Case) -> tuple[Found, ...]:
    lengths, shares = _inputs(case)
    count = min(abbreviation.REASSIGNMENTS, _LENGTHS_REASSIGNED // len(shares))
    how = f"of {count:,} reassignments of the lengths, ties included"
    return tuple(Found(p, how) for p in abbreviation.randomisation_test(lengths, shares, count))


def _inputs(case: Case) -> tuple[Floats, Floats]:
    """Their lengths and shares. An input is a meaning, however many rows it has."""
    language, shares = case.language, np.asarray(case.language.frequencies)
    inputs = distinct_rows(language.meanings)[1] if language.attributes else np.arange(len(shares))
    weights = np.where(np.bincount(inputs, shares)[inputs] > 0, shares, 1)
    lengths = np.bincount(inputs, weights * language.steps) / np.bincount(inputs, weights)
    return lengths, np.bincount(inputs, shares).astype(float)


def _mean_length(items: Items) -> float:
    return float(np.average(codes.lengths_of(items.messages, False), weights=items.counts))


def _with_symbols(items: Items, most: int) -> Items:
    return items.sample(int(most / max(_mean_length(items), 1)))
