"""How far apart messages are, and meanings. A result has a row for each of the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Hamming, Indel, Levenshtein
from rapidfuzz.process import cdist, cpdist
from scipy.spatial.distance import cdist as between_vectors

from repro.language.codes import Code
from repro.language.corpus import Floats, Integers, without_end_marks

MessageDistance = Literal["edit", "normalised-edit", "hamming", "jaccard"]
MeaningDistance = Literal["hamming", "jaccard", "euclidean", "cosine", "gower"]
Correlation = Literal["spearman", "pearson"]

# For each attribute whose values are numbers, by its place: the number that each value is.
Numbers = Mapping[int, Floats]
Distances = NDArray[Any]  # integers where they can be

_TIE_DIGITS = 12  # or rounding would rank equal distances
_PAIRS_FOR_THREADS = 100_000


@dataclass(frozen=True)
class Convention:
    """Which of the scores that go by the name of topsim. docs/analyze.md defines each choice."""

    messages: MessageDistance = "edit"
    meanings: MeaningDistance = "hamming"
    correlation: Correlation = "spearman"
    numbers: Numbers = field(default_factory=dict)

    @property
    def is_continuous(self) -> bool:
        """Whether the meanings' distances may be as many as their pairs."""
        return bool(self.numbers) and self.meanings not in ("hamming", "jaccard")

    def spelled(self, messages: Code) -> list[str]:
        """As `between_messages` takes them."""
        return _strings([*map(sorted, messages)] if self.messages == "jaccard" else messages)

    def between_messages(self, first: Sequence[str], second: Sequence[str]) -> Distances:
        """
        >>> jaccard = Convention("jaccard")
        >>> jaccard.among_messages([(1, 2, 1, 4), (4, 3, 1)]).tolist()
        [[0.0, 0.6], [0.6, 0.0]]
        """
        scorer = {"hamming": Hamming, "jaccard": Indel}.get(self.messages, Levenshtein).distance
        workers = -1 if len(first) * len(second) > _PAIRS_FOR_THREADS else 1
        found = np.asarray(cdist(first, second, scorer=scorer, dtype=np.int32, workers=workers))
        if self.messages in ("edit", "hamming"):
            return found
        rows, columns = np.ix_(*(np.array([*map(len, strings)]) for strings in (first, second)))
        if self.messages == "jaccard":  # between sorted messages, Indel counts what is unshared
            return np.asarray(2 * found / np.maximum(rows + columns + found, 1))
        return np.asarray(found / np.maximum(np.maximum(rows, columns), 1))

    def among_messages(self, messages: Code) -> Distances:
        strings = self.spelled(messages)
        return self.between_messages(strings, strings)

    def between_meanings(self, first: Integers, second: Integers) -> Distances:
        """NaN for the cosine of a vector of zeros.

        >>> gower = Convention(meanings="gower", numbers={1: np.array([0, 0.5, 2])})
        >>> gower.between_meanings(np.array([[0, 0]]), np.array([[1, 1], [1, 2]])).tolist()
        [[1.25, 2.0]]
        """
        if self.meanings == "hamming":
            return _mismatches(first, second)
        numbers = dict(self.numbers)
        if self.meanings == "jaccard":
            numbers = {place: own for place, own in numbers.items() if np.isin(own, (0, 1)).all()}
        elif self.meanings == "gower":
            numbers = {place: own / (np.ptp(own) or 1) for place, own in numbers.items()}
        elif len(numbers) == first.shape[1]:  # only the scale is lost
            largest = max(np.abs(own).max() for own in numbers.values()) or 1
            numbers = {place: own / largest for place, own in numbers.items()}
        # Each other attribute stands for a one-hot vector, which need not be made.
        labels = first.shape[1] - len(numbers)
        unlike = _mismatches(*(np.delete(rows, list(numbers), axis=1) for rows in (first, second)))
        a, b = (_vectors(rows, numbers) for rows in (first, second))
        if self.meanings == "gower":
            found = unlike + between_vectors(a, b, "cityblock")
        elif self.meanings == "euclidean":
            found = np.sqrt(2.0 * unlike + between_vectors(a, b, "sqeuclidean"))
        else:
            shared = a @ b.T + labels - unlike
            rows, columns = np.ix_(*((x * x).sum(1) + labels for x in (a, b)))
            if self.meanings == "jaccard":
                found = (rows + columns - 2 * shared) / np.maximum(rows + columns - shared, 1)
            else:
                with np.errstate(invalid="ignore"):
                    found = 1 - shared / np.sqrt(rows * columns)
        return np.asarray(found.round(_TIE_DIGITS))


MFC = Convention("jaccard", correlation="pearson")


def similarity(first: Integers, second: Integers) -> float:
    """Of two speakers' messages for the same things, padded with 0: one less the share of edits.

    >>> similarity(np.array([[1, 2], [3, 0]]), np.array([[1, 4], [3, 0]]))
    0.75
    """
    strings = (_strings(without_end_marks(rows.tolist())) for rows in (first, second))
    return float(cpdist(*strings, scorer=Levenshtein.normalized_similarity).mean())


def _strings(messages: Sequence[Sequence[int]]) -> list[str]:
    return ["".join(map(chr, message)) for message in messages]


def _vectors(meanings: Integers, numbers: Numbers) -> Floats:
    columns = [own[meanings[:, place]] for place, own in numbers.items()]
    return np.array(columns).reshape(len(numbers), len(meanings)).T.copy()


def _mismatches(first: Integers, second: Integers) -> Distances:
    found = np.zeros((len(first), len(second)), dtype=np.min_scalar_type(first.shape[1]))
    narrow = np.min_scalar_type(max(first.max(initial=0), second.max(initial=0)))
    for a, b in zip(*(rows.T.astype(narrow, order="C") for rows in (first, second)), strict=True):
        found += (a[:, None] != b).view(np.uint8)
    return found
