"""A language as the CSV that `repro analyze` reads."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from repro.language.corpus import Floats, Integers
from repro.spreadsheet import csv_of

# What a column's name, in lower case, says of it.
IS_FREQUENCY = re.compile(r"(freq(uency|uencies)?|occurrences)\b(?! label)\W*(\(.*\))?")
IS_ROW_NUMBER = re.compile(r"id|idx|index|level_0|row")
_COUNTS = r"n|num|n_obs|times|weight|p|prob(ability)?|share|(\w+_)?(counts?|freq(uency)?)"
_LOGGED = (
    r"trial|round|block|epoch|step|iteration|subject|rt|time"
    r"|correct|success|acc(uracy)?|reward|loss|log_?prob|entropy|(message_)?length"
)
MAY_BE_NO_MEANING = re.compile(f"{_COUNTS}|{_LOGGED}")
NAMES_A_LANGUAGE = re.compile(
    r"(gen(eration)?|chain|run|seed|participant|dyad)[ _.]?(id|no|number)?"
)
_RESERVED = re.compile("message"), IS_FREQUENCY, IS_ROW_NUMBER, MAY_BE_NO_MEANING, NAMES_A_LANGUAGE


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
        is_reserved = any(pattern.fullmatch(name.lower()) for pattern in _RESERVED)
        columns[f"{name} label" if is_reserved else name] = column
    if frequencies is not None:
        columns["frequency"] = frequencies
    return csv_of(pd.DataFrame(columns))
