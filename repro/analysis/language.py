"""A user's messages and meanings, with their labels turned into numbers."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from repro.analysis.attributes import (
    Columns,
    numbers_among,
    quantities_among,
    without_names,
    without_one_hots,
)
from repro.errors import InputError, some_of
from repro.language.codes import Code
from repro.language.corpus import Floats, Integers
from repro.language.distances import Numbers
from repro.records.record import Value

MAX_MESSAGES, MAX_LENGTH, MAX_TOKENS, MAX_SYMBOLS = 1_000_000, 1000, 20_000_000, 50_000
MAX_ATTRIBUTES, MAX_COLUMNS, MAX_COUNT = 64, 4096, 10**15


@dataclass(frozen=True)
class Language:
    """Symbols and values are numbered as they first appear, so that their names change nothing."""

    messages: Code  # symbols count from 1
    steps: Integers  # lengths with the end mark, unless a message was cut off without one
    symbols: list[str]  # the first is symbol 1
    attributes: dict[str, list[str]]
    meanings: Integers  # [messages, attributes]
    numbers: Numbers  # of each attribute whose labels are all numbers
    quantities: Numbers  # those of them that are no categories
    counts: Integers  # how many times each row counts
    frequencies: Floats | None  # they sum to 1
    notes: list[str]  # how the input was read

    def only(self, rows: Sequence[int]) -> "Language":
        """Its attributes keep their values and kinds. Only the symbols in use stay."""
        used: dict[int, int] = {}
        code = [tuple(used.setdefault(s, len(used) + 1) for s in self.messages[n]) for n in rows]
        shares = None if self.frequencies is None else self.frequencies[[*rows]]
        if shares is not None and not shares.any():
            raise InputError("its frequencies are all zero")
        return replace(
            self,
            messages=code,
            steps=self.steps[[*rows]],
            symbols=[self.symbols[symbol - 1] for symbol in used],
            meanings=self.meanings[[*rows]],
            counts=self.counts[[*rows]],
            frequencies=None if shares is None else shares / shares.sum(),
        )


class Labelled(NamedTuple):
    about: Mapping[str, Value]  # what tells it from the other languages of its source
    language: Language


def make_language(
    messages: Sequence[Sequence[Hashable]],
    meanings: Columns,
    frequencies: Sequence[float] | Floats | None = None,
    end_mark: Hashable | None = None,
    notes: Iterable[str] = (),
    may_count: bool = True,
    is_chosen: bool = False,
) -> Language:
    """`meanings` has a column for each attribute. Whole frequencies count rows, if they may.

    No attribute is left out if the user has chosen them.
    """
    require_within_limits(messages)
    for name, column in [*meanings.items(), ("the frequencies", frequencies)]:
        if column is not None and len(column) != len(messages):
            raise InputError(f"there are {len(messages)} messages, and {len(column)} of {name}")
    notes = list(notes)
    if len(meanings) > MAX_COLUMNS:
        raise InputError(f"{len(meanings)} columns of meanings pass the limit of {MAX_COLUMNS}")
    meanings = without_one_hots(meanings, notes)
    meanings = meanings if is_chosen else without_names(meanings, notes)
    shares, counts = None, np.ones(len(messages), dtype=np.int64)
    if frequencies is not None:
        shares, counts = _weighed(frequencies, may_count, notes)

    symbols: dict[Hashable, int] = {}
    spoken = (itertools.takewhile(lambda s: s != end_mark, message) for message in messages)
    code = [tuple(symbols.setdefault(s, len(symbols) + 1) for s in message) for message in spoken]
    if len(symbols) > MAX_SYMBOLS:
        raise InputError(f"{len(symbols):,} distinct symbols pass the limit of {MAX_SYMBOLS:,}")
    if end_mark is not None and not any(end_mark in message for message in messages):
        notes.append(f"The end mark, {end_mark}, never occurs.")
    ended = (end_mark is None or len(m) > len(c) for m, c in zip(messages, code, strict=True))
    values = {name: list(dict.fromkeys(column)) for name, column in meanings.items()}
    numbers = [{value: n for n, value in enumerate(labels)} for labels in values.values()]
    columns = [[n[v] for v in column] for n, column in zip(numbers, meanings.values(), strict=True)]
    numbered = np.array(columns, dtype=np.int64).reshape(len(columns), len(code)).T
    as_numbers = numbers_among(values)
    if quantities := quantities_among(as_numbers, numbered):
        names = [name for place, name in enumerate(values) if place in quantities]
        notes.append(f"Read as quantities, and not as categories: {some_of(names)}.")
    elif len(meanings) > MAX_ATTRIBUTES:
        raise InputError(f"{len(meanings)} attributes pass the limit of {MAX_ATTRIBUTES}")
    return Language(
        messages=code,
        steps=np.array([len(message) + end for message, end in zip(code, ended, strict=True)]),
        symbols=list(map(str, symbols)),
        attributes={name: list(map(str, labels)) for name, labels in values.items()},
        meanings=numbered,
        numbers=as_numbers,
        quantities=quantities,
        counts=counts,
        frequencies=shares,
        notes=notes,
    )


def require_within_limits(messages: Sequence[Sized]) -> None:
    if len(messages) == 0:
        raise InputError("there are no messages")
    for count, limit, what in (
        (len(messages), MAX_MESSAGES, "messages"),
        (max(map(len, messages)), MAX_LENGTH, "symbols in a message"),
        (sum(map(len, messages)), MAX_TOKENS, "symbols in all"),
    ):
        if count > limit:
            raise InputError(f"{count:,} {what} pass the limit of {limit:,}")


def _weighed(frequencies: object, may_count: bool, notes: list[str]) -> tuple[Floats, Integers]:
    """As shares, and as counts of rows."""
    try:
        given = np.asarray(frequencies, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"frequencies must be numbers: {error}") from error
    if given.ndim != 1 or not np.isfinite(given).all() or given.min() < 0 or given.max() == 0:
        raise InputError("frequencies must be one for each row: finite, not negative, not all zero")
    scaled = given / given.max()
    if not may_count or (given % 1).any():
        notes += [
            "The frequencies are no counts, so they weight only the Zipf measures."
        ] * may_count
        return scaled / scaled.sum(), np.ones(len(given), dtype=np.int64)
    if given.max() > MAX_COUNT or given.sum() > MAX_COUNT:
        raise InputError(f"the frequencies add up to more than the limit of {MAX_COUNT:.0e}")
    notes.append("The frequencies are whole numbers, so each row counts that many times.")
    return given / given.sum(), given.astype(np.int64)
