"""Scoring a language, from lists or from a file."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from repro.analysis.arrays import symbols_of
from repro.analysis.attributes import columns_of, one_hot_label
from repro.analysis.cells import messages_in
from repro.analysis.collection import is_several, score_each
from repro.analysis.end_marks import chosen_or
from repro.analysis.interaction import from_interaction
from repro.analysis.language import make_language
from repro.analysis.request import Request, Scoring
from repro.analysis.scores import Scores
from repro.analysis.scoring import score_language
from repro.errors import InputError
from repro.files import as_path
from repro.language.export import IS_FREQUENCY


def analyze(file: Any, **options: Any) -> Any:
    """As `repro analyze`, whose options it takes. `file` may be EGG's `Interaction` itself.

    It gives `Scores`; or for a list of files, a study's folder or `by`, a dict of them.
    """
    request = Request.of(**options)
    if hasattr(file, "message"):
        return score_language(from_interaction(file, request), request)
    is_list = isinstance(file, Iterable) and not isinstance(file, str | bytes)
    paths = [*map(as_path, file if is_list else [file])]
    scored = score_each(paths, request)
    if is_several(paths, request):
        return scored
    return {str(paths[0]): scored[""]} if is_list else scored[""]


def score(
    messages: Any,
    meanings: Any = None,
    frequencies: Any = None,
    *,
    end_mark: int | str | None,
    **options: Any,
) -> Scores:
    """Each may be a list, an array or a tensor, with a row for each message.

    A message is a sequence of symbols, or a string of them between spaces. `meanings` may also be
    a DataFrame or a dict of columns. `end_mark` has no default: 0 may be a symbol, or padding.
    The options are those of `repro analyze` that choose scores.
    """
    scoring = Scoring.of(**options)
    if isinstance(messages, str):
        raise InputError("messages must have a row for each message, and not be one string")
    notes: list[str] = []
    if getattr(messages, "ndim", 0) == 3:
        messages = symbols_of(np.array(messages.tolist()))
    said = _listed("messages", messages)
    if said and all(isinstance(message, str) for message in said):
        said = messages_in([m.strip() for m in said], range(1, len(said) + 1), False, notes)
    symbols = [[*map(_symbol, _row(m.split() if isinstance(m, str) else m))] for m in said]
    if isinstance(meanings, Mapping | pd.DataFrame):
        columns: Any = {str(name): _listed(name, column) for name, column in meanings.items()}
    else:
        rows = [] if meanings is None else _listed("meanings", meanings)
        columns = columns_of([[*map(_value, _row(row))] for row in rows])
    for name, column in columns.items():
        if IS_FREQUENCY.fullmatch(name.lower()) and pd.api.types.is_numeric_dtype(
            pd.Series(column)
        ):
            raise InputError(
                f'give {name} as frequencies, or if it is a meaning, as "{name} label"'
            )
        if pd.Series(column, dtype=object).isna().any():
            raise InputError(f"{name} has a missing value")
        if not all(isinstance(value, Hashable) for value in column):
            raise InputError(f"each value of {name} must be a number or a word")
    mark = None if end_mark is None else chosen_or(None, _symbol(end_mark))
    weights = None if frequencies is None else _listed("frequencies", frequencies)
    return score_language(make_language(symbols, columns, weights, mark, notes), scoring)


def _listed(name: object, values: Any) -> list[Any]:
    plain = _plain(values)
    if isinstance(plain, Mapping | pd.DataFrame) or not isinstance(plain, Iterable):
        raise InputError(
            f"{name} must have a row for each message, and not be {type(values).__name__}"
        )
    return [*map(_plain, plain)]


def _row(row: object) -> list[Any]:
    return row if isinstance(row, list) else [row]


def _value(value: object) -> object:
    """A one-hot stands for its place."""
    is_one_hot = isinstance(value, list) and value.count(1) == 1 == len(value) - value.count(0)
    return one_hot_label(value.index(1)) if isinstance(value, list) and is_one_hot else value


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
