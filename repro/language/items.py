"""A corpus with each pair of message and meaning once, and how often it occurs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from repro.language.codes import Code
from repro.language.corpus import END, Corpus, Integers, distinct_rows, without_end_marks

_COLLAPSED = 0.75  # of the meanings; with more left, the few that met may agree by chance


class Items(NamedTuple):
    """Scores see only this, so that counts and repeated rows cannot differ."""

    messages: Code  # without end marks
    meanings: Integers  # [items, attributes]
    counts: Integers

    @classmethod
    def of(cls, messages: Code, meanings: Integers, counts: Integers | None = None) -> "Items":
        """
        >>> Items.of([(1,), (2,), (1,)], np.array([[0], [1], [0]])).counts.tolist()
        [2, 1]
        """
        distinct, which = _numbered(messages)
        rows, item = distinct_rows(np.column_stack([which, meanings]))
        totals = np.bincount(item, counts).astype(np.int64)
        rows = rows[totals > 0]
        return cls([distinct[number] for number in rows[:, 0]], rows[:, 1:], totals[totals > 0])

    @classmethod
    def of_entries(cls, entries: Sequence[tuple[list[int], list[int], int]]) -> "Items":
        """From a record's lexicon."""
        meanings, messages, counts = zip(*entries, strict=True)
        return cls.of(without_end_marks(messages), np.array(meanings), np.array(counts))

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> "Items":
        return cls.of_entries(corpus.entries())

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def meaning_numbers(self) -> tuple[Integers, Integers]:
        """The distinct meanings, and each item's index among them."""
        return distinct_rows(self.meanings)

    def message_numbers(self) -> tuple[Code, list[int]]:
        """The distinct messages, and each item's index among them."""
        return _numbered(self.messages)

    def with_end_marks(self) -> "Items":
        return Items([(*message, END) for message in self.messages], self.meanings, self.counts)

    def resampled(self, rng: np.random.Generator) -> "Items":
        """As many rows, drawn with replacement."""
        counts = rng.multinomial(self.total, self.counts / self.total)
        (kept,) = np.nonzero(counts)
        return Items([self.messages[i] for i in kept.tolist()], self.meanings[kept], counts[kept])

    def heeded(self) -> list[int]:
        """The attributes' places, less those of any that never change a message.

        Such as a trial's number, they would make repeats pass for other meanings. Two always stay.
        """
        distinct, which = self.message_numbers()
        kept, meanings = [*range(self.meanings.shape[1])], len(self.meaning_numbers()[0])
        for place in kept[::-1] if len(distinct) <= _COLLAPSED * meanings else []:
            rest = self.meanings[:, [other for other in kept if other != place]]
            if rest.shape[1] < 2:
                break
            left = len(distinct_rows(rest)[0])
            is_ignored = len(distinct_rows(np.column_stack([rest, which]))[0]) == left
            if is_ignored and left <= _COLLAPSED * meanings:
                kept.remove(place)
                meanings = left
        return kept

    def symbols(self) -> set[int]:
        return {symbol for message in self.messages for symbol in message}

    def within(self, most: int) -> "Items":
        """All, if there are at most that many items; else a sample of that many rows."""
        return self if len(self.counts) <= most else self.sample(most)

    def sample(self, rows: int) -> "Items":
        """Seeded, and without replacement."""
        if self.total <= rows:
            return self
        drawn = np.random.default_rng(0).choice(self.total, rows, replace=False)
        kept, counts = np.unique(
            self.counts.cumsum().searchsorted(drawn, "right"), return_counts=True
        )
        return Items([self.messages[item] for item in kept], self.meanings[kept], counts)

    def rows(self) -> Code:
        return [
            m for m, count in zip(self.messages, self.counts, strict=True) for _ in range(count)
        ]


def _numbered(messages: Code) -> tuple[Code, list[int]]:
    """The distinct messages as they first appear, and each one's index among them."""
    numbers: dict[tuple[int, ...], int] = {}
    which = [numbers.setdefault(message, len(numbers)) for message in messages]
    return list(numbers), which
