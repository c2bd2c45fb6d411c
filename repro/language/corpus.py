"""Messages with their meanings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

END = 0
NOTHING = -1

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Corpus:
    """A message is its symbols and its end mark, if it has one. Metrics see nothing after that.

    >>> corpus = Corpus.cut([[1, 2, 3], [1, 2, 0], [0, 5, 5]], [[0], [1], [2]])
    >>> corpus.symbol_counts.tolist(), corpus.step_counts.tolist()
    ([3, 2, 0], [3, 3, 1])
    """

    messages: Integers  # [N, T] padded with NOTHING
    meanings: Integers  # [N, attributes]

    @classmethod
    def cut(cls, symbols: object, meanings: object) -> Self:
        """From rows of symbols in which anything may follow the first end mark."""
        rows = np.asarray(symbols, dtype=np.int64)
        is_end = rows == END
        past_end = is_end.cumsum(axis=1) - is_end > 0
        return cls(np.where(past_end, NOTHING, rows), np.asarray(meanings, dtype=np.int64))

    @property
    def step_counts(self) -> Integers:
        """Lengths with the end mark."""
        return np.asarray((self.messages != NOTHING).sum(axis=1))

    @property
    def symbol_counts(self) -> Integers:
        """Lengths without the end mark."""
        return np.asarray((self.messages > END).sum(axis=1))

    def head(self, count: int) -> "Corpus":
        return Corpus(self.messages[:count], self.meanings[:count])

    def bags(self) -> Integers:
        """[N, alphabet] how often each symbol occurs in each message, the end mark included."""
        bags = np.zeros((len(self.messages), self.messages.max() + 1), dtype=np.int64)
        rows, columns = np.nonzero(self.messages != NOTHING)
        np.add.at(bags, (rows, self.messages[rows, columns]), 1)
        return bags

    def lists(self) -> list[list[int]]:
        return [row[row != NOTHING].tolist() for row in self.messages]

    def distinct(self) -> tuple["Corpus", Integers]:
        """Each pair of meaning and message once, sorted, and how often it occurs."""
        width = self.meanings.shape[1]
        rows, which = distinct_rows(np.hstack([self.meanings, self.messages]))
        return Corpus(rows[:, width:], rows[:, :width]), np.bincount(which)

    def entries(self) -> list[tuple[list[int], list[int], int]]:
        """As a record's lexicon has them: a meaning, a message and a count."""
        items, counts = self.distinct()
        return list(zip(items.meanings.tolist(), items.lists(), counts.tolist(), strict=True))


def without_end_marks(messages: Iterable[Iterable[int]]) -> list[tuple[int, ...]]:
    return [tuple(symbol for symbol in message if symbol != END) for message in messages]


def distinct_rows(rows: Integers) -> tuple[Integers, Integers]:
    """The distinct rows, sorted, and each row's index among them.

    This is np.unique(axis=0), which compares rows many times more slowly.
    """
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    which = np.empty(len(rows), dtype=np.int64)
    which[order] = is_new.cumsum() - 1
    return ordered[is_new], which
