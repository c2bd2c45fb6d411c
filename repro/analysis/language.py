"""A user's messages and meanings, with their labels turned into numbers."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from repro.errors import InputError
from repro.language.codes import Code
from repro.language.corpus import Floats, Integers

MAX_MESSAGES, MAX_LENGTH, MAX_TOKENS, MAX_SYMBOLS = 1_000_000, 1000, 20_000_000, 50_000
MAX_ATTRIBUTES = 64

Columns = Mapping[str, Sequence[Hashable]]


@dataclass(frozen=True)
class Language:
    """Symbols and values are numbered as they first appear, so that their names change nothing."""

    messages: Code  # symbols count from 1
    steps: Integers  # lengths with the end mark, unless a message was cut off without one
    symbols: list[str]  # the first is symbol 1
    attributes: dict[str, list[str]]
    meanings: Integers  # [messages, attributes]
    frequencies: Floats | None  # they sum to 1
    notes: list[str]  # how the input was read


def make_language(
    messages: Sequence[Sequence[Hashable]],
    meanings: Columns,
    frequencies: Sequence[float] | Floats | None = None,
    end_mark: Hashable | None = None,
    notes: Iterable[str] = (),
) -> Language:
    """`meanings` has a column for each attribute."""
    _require_within_limits(messages)
    for name, column in [*meanings.items(), ("the frequencies", frequencies)]:
        if column is not None and len(column) != len(messages):
            raise InputError(f"there are {len(messages)} messages, and {len(column)} of {name}")
    notes = list(notes)
    meanings = _without_one_hots(meanings, notes)
    if len(meanings) > MAX_ATTRIBUTES:
        raise InputError(f"{len(meanings)} attributes pass the limit of {MAX_ATTRIBUTES}")

    symbols: dict[Hashable, int] = {}
    spoken = (itertools.takewhile(lambda s: s != end_mark, message) for message in messages)
    code = [tuple(symbols.setdefault(s, len(symbols) + 1) for s in message) for message in spoken]
    if len(symbols) > MAX_SYMBOLS:
        raise InputError(f"{len(symbols):,} distinct symbols pass the limit of {MAX_SYMBOLS:,}")
    if end_mark is not None and not any(end_mark in message for message in messages):
        notes.append(f"The end mark, {end_mark}, never occurs.")
    ended = (end_mark is None or len(m) > len(c) for m, c in zip(messages, code, strict=True))
    values = {name: list(dict.fromkeys(column)) for name, column in meanings.items()}
    for name, labels in values.items():
        if len(values) > 1 and len(labels) == len(code) > 2:
            notes.append(f"{name} differs in every row, so it drowns the other attributes.")
    numbers = [{value: n for n, value in enumerate(labels)} for labels in values.values()]
    columns = [[n[v] for v in column] for n, column in zip(numbers, meanings.values(), strict=True)]
    return Language(
        messages=code,
        steps=np.array([len(message) + end for message, end in zip(code, ended, strict=True)]),
        symbols=list(map(str, symbols)),
        attributes={name: list(map(str, labels)) for name, labels in values.items()},
        meanings=np.array(columns, dtype=np.int64).reshape(len(columns), len(code)).T,
        frequencies=None if frequencies is None else _shares(np.asarray(frequencies, dtype=float)),
        notes=notes,
    )


def columns_of(rows: Sequence[Sequence[Hashable]]) -> dict[str, Sequence[Hashable]]:
    """For meanings whose attributes have no names."""
    if odd := next((n for n, row in enumerate(rows, start=1) if len(row) != len(rows[0])), None):
        raise InputError(
            f"meaning {odd} has {len(rows[odd - 1])} values, and the first {len(rows[0])}"
        )
    return {f"attribute{n}": column for n, column in enumerate(zip(*rows, strict=True), start=1)}


def _require_within_limits(messages: Sequence[Sequence[Hashable]]) -> None:
    if len(messages) == 0:
        raise InputError("there are no messages")
    for count, limit, what in (
        (len(messages), MAX_MESSAGES, "messages"),
        (max(map(len, messages)), MAX_LENGTH, "symbols in a message"),
        (sum(map(len, messages)), MAX_TOKENS, "symbols in all"),
    ):
        if count > limit:
            raise InputError(f"{count:,} {what} pass the limit of {limit:,}")


def _shares(frequencies: Floats) -> Floats:
    if not np.isfinite(frequencies).all() or frequencies.min() < 0 or frequencies.max() == 0:
        raise InputError("frequencies must be finite, not negative, and not all zero")
    return np.asarray(frequencies / frequencies.sum())


_OFF, _ON = {0, "0", "0.0"}, {1, "1", "1.0"}


def _without_one_hots(meanings: Columns, notes: list[str]) -> Columns:
    """Adjacent columns of 0 and 1 that are concatenated one-hots become their attributes."""
    merged: dict[str, Sequence[Hashable]] = {}
    for is_binary, run in itertools.groupby(
        meanings, lambda name: set(meanings[name]) <= _OFF | _ON
    ):
        columns = {name: meanings[name] for name in run}
        if is_binary and (blocks := _one_hot_blocks(columns)):
            sizes = ", ".join(str(len(block)) for block in blocks)
            notes.append(f"Meanings were read as concatenated one-hots, in blocks of {sizes}.")
            columns = {f"{b[0]} to {b[-1]}": _hot_names(meanings, b) for b in blocks}
        merged |= columns
    return merged


def _one_hot_blocks(meanings: Columns) -> list[list[str]]:
    """The runs of columns in which every row has exactly one 1, if they cover all the columns."""
    blocks: list[list[str]] = []
    filled = np.ones(1, dtype=int)
    for name, column in meanings.items():
        hot = np.array([value in _ON for value in column], dtype=int)
        # A value that never occurs is a column of zeros, which may stay with the block before it.
        if filled.all() and (hot.any() or not blocks):
            blocks.append([])
            filled = np.zeros_like(hot)
        blocks[-1].append(name)
        filled = filled + hot
        if filled.max() > 1:
            return []
    return blocks if filled.all() and all(len(block) > 1 for block in blocks) else []


def _hot_names(meanings: Columns, block: list[str]) -> list[str]:
    hot = np.array([[value in _ON for value in meanings[name]] for name in block]).argmax(0)
    return [block[index] for index in hot]
