"""CSV as spreadsheets save it, and as they can safely open it."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from repro.errors import InputError
from repro.labels import MISSING

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_THE_HEADER = 50
_UNNAMED = re.compile(r"unnamed: [\d.]+|\.\.\.\d+")  # as pandas and R call a column with no name
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Sheet(NamedTuple):
    columns: dict[str, list[str]]  # by lower-case name
    lines: list[int]  # each row's line in the file
    delimiter: str

    def only(self, rows: Sequence[int]) -> "Sheet":
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Sheet(columns, [self.lines[row] for row in rows], self.delimiter)


def read_sheet(text: str, keys: Collection[str] | None, most_rows: int) -> Sheet | None:
    """The table under the first row that names one of `keys`, or None if no row does.

    Without keys it is the first row of several cells, or if there is none, of one.
    """
    headers = filter(None, (_find_header(text, delimiter, keys) for delimiter in _DELIMITERS))
    found = min(headers, key=lambda header: (header[0], -len(header[2])), default=None)
    if found is None and keys is None and text.strip():
        return read_sheet(text, [next(c[0] for _, c in _rows(text, ",") if c).lower()], most_rows)
    if found is None:
        return None
    header_line, delimiter, names = found
    for name, uses in Counter(filter(None, names)).most_common(1):
        if uses > 1:
            raise InputError(f"line {header_line}: {uses} columns are named {name!r}")

    rows: list[list[str]] = []
    lines, blank = [], None
    # R quotes its rows' names, and gives them no heading.
    first = "".join(itertools.islice(io.StringIO(text), header_line, header_line + 1))
    is_longer = any(
        len(cells) == len(names) + 1 and cells[-1] for _, cells in _rows(first, delimiter)
    )
    has_row_names = is_longer and bool(re.match(r'"\d+"', first))
    is_lone_column = sum(map(bool, names)) == 1
    for line, cells in _rows(text, delimiter, strict=True):
        is_a_rule = delimiter == "|" and re.fullmatch(":?-{3}[-:]*", "".join(cells))  # Markdown's
        if line <= header_line or is_a_rule or [cell.lower() for cell in cells] == names:
            continue
        cells = cells[has_row_names:]
        if not any(cells) and not (is_lone_column and len(cells) == len(names) == 1):
            blank = blank or line
            continue
        if blank and is_lone_column:
            raise InputError(
                f'line {blank} could be an empty row or an empty value: delete it, or write ""'
            )
        if any(cells[len(names) :]):
            raise InputError(f"line {line} has {len(cells)} cells, and the header {len(names)}")
        if len(rows) == most_rows:
            raise InputError(f"it has more than the limit of {most_rows:,} rows")
        rows.append((cells + [""] * len(names))[: len(names)])
        lines.append(line)
    if not rows:
        raise InputError("it has a header and no rows")

    columns = {}
    for place, (name, column) in enumerate(zip(names, zip(*rows, strict=True), strict=True)):
        if name and not _UNNAMED.fullmatch(name) and (any(column) or name in (keys or ())):
            columns[name] = list(column)
        elif any(column) and (columns or not all(map(str.isdecimal, column))):  # row numbers
            raise InputError(f"column {place + 1} has values and no name")
    return Sheet(columns, lines, delimiter)


def header_of(text: str) -> list[str] | None:
    """The columns' names, if most of the first rows have as many cells, and that is several."""
    for delimiter in _DELIMITERS:
        with contextlib.suppress(InputError):
            first = itertools.islice(_rows(text, delimiter), _ROWS_ABOVE_THE_HEADER)
            rows = [cells for _, cells in first if any(cells)]
            for width, count in Counter(map(len, rows)).most_common(1):
                if width > 1 and count > max(1, len(rows) / 2):
                    return next([*filter(None, cells)] for cells in rows if len(cells) == width)
    return None


def require_filled(sheet: Sheet, names: Iterable[str]) -> None:
    for name in names:
        for line, cell in zip(sheet.lines, sheet.columns[name], strict=True):
            if not cell:
                raise InputError(f"line {line} has no {name}")
            if cell in MISSING:
                raise InputError(
                    f"line {line} has no {name}: {cell} marks a missing value, so fill it in, "
                    "or if it is a label, spell it another way"
                )


def csv_of(frame: pd.DataFrame) -> str:
    """No text in it can run as a spreadsheet's formula."""
    safe = frame.astype(object).map(_as_text).astype(frame.dtypes)
    return safe.to_csv(index=False, header=[str(_as_text(name)) for name in frame.columns])


def _as_text(cell: object) -> object:
    """Keeps a spreadsheet from running a label as a formula.

    >>> _as_text("=1+1"), _as_text("red"), _as_text(-1)
    ("'=1+1", 'red', -1)
    """
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _as_typed(cell: str) -> str:
    """This undoes `_as_text`."""
    is_guarded = cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS)
    return unicodedata.normalize("NFC", cell[is_guarded:])


def _find_header(
    text: str, delimiter: str, keys: Collection[str] | None
) -> tuple[int, str, list[str]] | None:
    try:
        for line, cells in itertools.islice(_rows(text, delimiter), _ROWS_ABOVE_THE_HEADER):
            names = [cell.lower() for cell in cells]
            is_wide = sum(map(bool, names)) > 1 and not names[0].startswith("# ")
            if is_wide if keys is None else any(name in keys for name in names):
                return line, delimiter, names
    except InputError:
        pass  # it is no table with this delimiter
    return None


def _rows(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for cells in reader:
            yield reader.line_num, [_as_typed(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error})") from error
