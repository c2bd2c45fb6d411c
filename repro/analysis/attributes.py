"""Decides what a user's columns of meanings are: one-hots, row names, quantities or categories."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from repro.errors import InputError
from repro.language.corpus import Floats, Integers, distinct_rows

Columns = Mapping[str, Sequence[Hashable]]

_OFF = {0, -1, "0", "0.0", "-1", "-1.0", "False", "FALSE", "false"}
_ON = {1, "1", "1.0", "True", "TRUE", "true"}
_FEWEST_NAMED = 10  # meanings; among fewer, a real attribute may happen never to repeat


def columns_of(rows: Sequence[Sequence[Hashable]]) -> dict[str, Sequence[Hashable]]:
    """For meanings whose attributes have no names."""
    if odd := next((n for n, row in enumerate(rows, start=1) if len(row) != len(rows[0])), None):
        raise InputError(
            f"meaning {odd} has {len(rows[odd - 1])} values, and the first {len(rows[0])}"
        )
    return {f"attribute{n}": column for n, column in enumerate(zip(*rows, strict=True), start=1)}


def one_hot_label(place: int) -> str:
    """No number, or a Euclidean distance would take places for sizes."""
    return f"value{place}"


def without_one_hots(columns: Columns, notes: list[str]) -> Columns:
    """Adjacent columns of 0 and 1 in which every row has one 1 become one attribute."""
    names, merged, sizes = list(columns), dict[str, Sequence[Hashable]](), []
    hot = {
        name: np.array([value in _ON for value in column], dtype=np.int8)
        for name, column in columns.items()
        if set(column) <= _OFF | _ON
    }
    start = 0
    while start < len(names):
        block = _block_from(start, names, hot)
        if len(block) > 1:
            labels = (
                [*map(one_hot_label, range(len(block)))] if _numbers(block) is not None else block
            )
            which = np.array([hot[name] for name in block]).argmax(0)
            merged[f"{block[0]} to {block[-1]}"] = [labels[index] for index in which]
            sizes.append(str(len(block)))
        else:
            merged[names[start]] = columns[names[start]]
        start += max(1, len(block))
    if sizes:
        notes.append(
            f"Meanings were read as concatenated one-hots, in blocks of {', '.join(sizes)}."
        )
    return merged


def without_names(columns: Columns, notes: list[str]) -> Columns:
    """A column with a value for each meaning only names it, and would drown its attributes."""
    sizes = {name: len(set(column)) for name, column in columns.items()}
    if max(sizes.values(), default=0) < _FEWEST_NAMED:
        return columns
    meanings = len(set(zip(*columns.values(), strict=True)))
    named = [n for n, size in sizes.items() if size == meanings and not _has_fractions(columns[n])]
    if not named or sum(size > 1 for size in sizes.values()) - len(named) < 2:
        return columns
    notes.append(f"Left out, as names that differ for every meaning: {', '.join(named)}.")
    return without_names({n: column for n, column in columns.items() if n not in named}, notes)


def numbers_among(values: Mapping[str, Sequence[Hashable]]) -> dict[int, Floats]:
    numbers = enumerate(map(_numbers, values.values()))
    return {place: own for place, own in numbers if own is not None}


def quantities_among(found: dict[int, Floats], meanings: Integers) -> dict[int, Floats]:
    """Fractions are quantities, unless all come in a few levels that many meanings share.

    If most columns are such, and the rest whole numbers, the meanings are vectors.
    """
    fractions = {place: own for place, own in found.items() if (own % 1).any()}
    if not fractions or 2 * max(map(len, fractions.values())) <= len(distinct_rows(meanings)[0]):
        return {}
    return (
        found if len(found) == meanings.shape[1] and len(fractions) > len(found) / 2 else fractions
    )


def _block_from(start: int, names: Sequence[str], hot: Mapping[str, np.ndarray]) -> list[str]:
    block, filled = list[str](), np.zeros(1, dtype=np.int8)
    for name in names[start:]:
        # A value that never occurs is a column of zeros, which stays with the block before it.
        if name not in hot or (filled + hot[name]).max() > 1:
            break
        block.append(name)
        filled = filled + hot[name]
    return block if filled.all() else []


def _numbers(labels: Sequence[Hashable]) -> Floats | None:
    """If all are. The decimal mark may be a comma."""
    try:
        numbers = np.array(
            [x.replace(",", ".") if isinstance(x, str) else x for x in labels], float
        )
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _has_fractions(labels: Sequence[Hashable]) -> bool:
    return (numbers := _numbers(labels)) is not None and bool((numbers % 1).any())
