"""Scoring a language, from lists or from a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from repro.analysis.language import columns_of, make_language
from repro.analysis.readers import read_language
from repro.analysis.scores import Scores, score_language
from repro.errors import InputError


def analyze(file: str | Path, *, end_mark: str | None = None) -> Scores:
    """As `repro analyze`."""
    return score_language(read_language(Path(file), end_mark))


def score(
    messages: Any, meanings: Any = None, frequencies: Any = None, *, end_mark: int | str | None
) -> Scores:
    """Each may be a list, an array or a tensor, with a row for each message.

    A message is a sequence of symbols, or a string of them between spaces. `meanings` may also be
    a DataFrame or a dict of columns. `end_mark` has no default: 0 may be a symbol, or padding.
    """
    rows = [m.split() if isinstance(m, str) else _plain(m) for m in _plain(messages)]
    symbols = [[_symbol(symbol) for symbol in row] for row in rows]
    if isinstance(meanings, Mapping | pd.DataFrame):
        columns: Any = {str(name): _plain(column) for name, column in meanings.items()}
    else:
        values = map(_plain, [] if meanings is None else _plain(meanings))
        columns = columns_of([row if isinstance(row, list | tuple) else [row] for row in values])
    for name, column in columns.items():
        if pd.Series(column, dtype=object).isna().any():
            raise InputError(f"{name} has a missing value")
    mark = None if end_mark is None else _symbol(end_mark)
    return score_language(make_language(symbols, columns, _plain(frequencies), mark))


def _plain(values: Any) -> Any:
    """Tensors hash by identity, so each must become numbers."""
    if isinstance(values, list | tuple):
        return [_plain(value) for value in values]
    return values.tolist() if hasattr(values, "tolist") else values


def _symbol(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int | str):
        raise InputError(f"a symbol is a whole number or a word, not {value!r:.40}")
    return str(value)
