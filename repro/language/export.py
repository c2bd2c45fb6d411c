"""A language as the CSV that `repro analyze` reads."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from repro.language.corpus import Floats, Integers
from repro.spreadsheet import csv_of

FREQUENCY_COLUMNS = {"frequency", "frequencies", "freq", "occurrences"}
MAYBE_FREQUENCIES = {"count", "counts", "n", "weight", "p", "prob", "probability", "share"}
ROW_COLUMNS = {"id", "idx", "index", "level_0", "row"}

_RESERVED = {"message", *FREQUENCY_COLUMNS, *MAYBE_FREQUENCIES, *ROW_COLUMNS}


def labelled(
    attributes: Mapping[str, Sequence[str]], meanings: Sequence[Sequence[int]]
) -> dict[str, list[str]]:
    """A column for each attribute, from meanings that index its values."""
    return {
        name: [labels[meaning[place]] for meaning in meanings]
        for place, (name, labels) in enumerate(attributes.items())
    }


def language_csv(
    messages: Iterable[Iterable[object]],
    meanings: Mapping[str, Sequence[str]],
    frequencies: Floats | Integers | None = None,
) -> str:
    """Messages have no end mark, and `meanings` has a column for each attribute.

    >>> language_csv([[3, 1], []], {"frequency": ["5 Hz", "2 Hz"]}).splitlines()
    ['message,frequency label', '3 1,5 Hz', ',2 Hz']
    """
    columns: dict[str, object] = {"message": [" ".join(map(str, m)) for m in messages]}
    for name, column in meanings.items():
        columns[f"{name} label" if name.lower() in _RESERVED else name] = column
    if frequencies is not None:
        columns["frequency"] = frequencies
    return csv_of(pd.DataFrame(columns))
