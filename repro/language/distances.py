"""How far apart messages are, and meanings. Each result has a row and a column for each."""

from collections.abc import Mapping, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist, cpdist
from scipy.spatial.distance import cdist as vector_distances

from repro.language.codes import Code, lengths_of
from repro.language.corpus import Corpus, Floats, Integers, without_end_marks

# For each attribute that is a quantity, by its place: the number that each of its values is.
Quantities = Mapping[int, Floats]

_TIE_DIGITS = 12


def jaccard(corpus: Corpus) -> Floats:
    """One less the intersection over the union, of messages as multisets.

    >>> float(jaccard(Corpus.cut([[1, 1, 2, 0], [1, 3, 0, 0]], [[0], [1]]))[0, 1])
    0.6
    """
    bags, steps = corpus.bags(), corpus.step_counts
    unshared = vector_distances(bags, bags, "cityblock")
    return np.asarray(2 * unshared / (steps[:, None] + steps + unshared))


def levenshtein(corpus: Corpus) -> Floats:
    return edit_distances([*map(tuple, corpus.lists())])


def edit_distances(messages: Code) -> Floats:
    strings = as_strings(messages)
    return edits(strings, strings).astype(float)


def normalised_levenshtein(corpus: Corpus) -> Floats:
    """Edits over the longer message's steps."""
    return np.asarray(levenshtein(corpus) / np.maximum.outer(*[corpus.step_counts] * 2))


def similarity(first: Integers, second: Integers) -> float:
    """Of two speakers' messages for the same things, padded with 0: one less the share of edits.

    >>> similarity(np.array([[1, 2], [3, 0]]), np.array([[1, 4], [3, 0]]))
    0.75
    """
    strings = (as_strings(without_end_marks(rows.tolist())) for rows in (first, second))
    return float(cpdist(*strings, scorer=Levenshtein.normalized_similarity).mean())


def with_end_marks(messages: Code, meanings: Integers) -> Corpus:
    """Its symbols are numbered afresh, so that only those in use take room."""
    numbers: dict[int, int] = {}
    rows = np.zeros((len(messages), lengths_of(messages).max()), dtype=np.int64)
    for row, message in zip(rows, messages, strict=True):
        row[: len(message)] = [numbers.setdefault(symbol, len(numbers) + 1) for symbol in message]
    return Corpus.cut(rows, meanings)


def as_strings(messages: Code) -> list[str]:
    return ["".join(map(chr, message)) for message in messages]


def edits(first: Sequence[str], second: Sequence[str]) -> Integers:
    workers = -1 if len(first) * len(second) > 100_000 else 1
    scorer = Levenshtein.distance
    return np.asarray(cdist(first, second, scorer=scorer, dtype=np.int32, workers=workers))


def hamming(first: Integers, second: Integers) -> Integers:
    distances = np.zeros((len(first), len(second)), dtype=np.min_scalar_type(first.shape[1]))
    for a, b in zip(*(rows.T.astype(np.int32, order="C") for rows in (first, second)), strict=True):
        distances += a[:, None] != b
    return distances


def between_meanings(meanings: Integers, quantities: Quantities) -> Floats:
    """Hamming's for categories, Euclid's for quantities, and Gower's for a mix.

    >>> between_meanings(np.array([[0, 0], [1, 1], [1, 2]]), {1: np.array([0, 0.5, 2])})[0].tolist()
    [0.0, 1.25, 2.0]
    """
    categories = np.delete(meanings, list(quantities), axis=1)
    mismatches = hamming(categories, categories).astype(float)
    if not quantities:
        return mismatches
    numbers = np.column_stack([own[meanings[:, place]] for place, own in quantities.items()])
    if categories.size:
        numbers = numbers / [np.ptp(own) or 1 for own in quantities.values()]
        found = mismatches + vector_distances(numbers, numbers, "cityblock")
    else:
        numbers = numbers / (np.abs(numbers).max() or 1)  # only its scale is lost
        found = vector_distances(numbers, numbers)
    return np.asarray(found.round(_TIE_DIGITS))  # or rounding would rank equal distances
