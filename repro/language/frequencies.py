"""A table's column of frequencies, and the rows that only sum it up."""

import math
import re

from repro.errors import InputError
from repro.language.export import IS_FREQUENCY
from repro.spreadsheet import Sheet

_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.])\d{3}")
_IS_GROUPED = re.compile(r"-?\d{1,3}([,.])\d{3}((\1\d{3})+|(\1\d{3})*(?!\1)[,.]\d+)")
_IS_A_SUMMARY = re.compile(
    r"(grand )?(totale?s?|summ?[ae]?|somme|gesamt\w*|all|mean|average)\b.*", re.IGNORECASE
)
_ROWS_AT_AN_END = 3


def frequency_column(sheet: Sheet) -> str | None:
    names = [
        name
        for name, cells in sheet.columns.items()
        if IS_FREQUENCY.fullmatch(name) and any(re.search(r"\d", cell) for cell in cells)
    ]
    if len(names) > 1:
        raise InputError(f"{' and '.join(names)} each give frequencies; keep one")
    return names[0] if names else None


def without_totals(sheet: Sheet, column: str, notes: list[str]) -> Sheet:
    """A total is told from a word of the language by being the sum of the other rows."""
    rows = range(len(sheet.lines))
    if len(rows) < 3 or "" in sheet.columns[column]:
        return sheet

    def words(row: int) -> list[str]:
        return [
            cells[row] for name, cells in sheet.columns.items() if name != column and cells[row]
        ]

    ends = sorted({*rows[:_ROWS_AT_AN_END], *rows[-_ROWS_AT_AN_END:]})
    named = [row for row in ends if any(map(_IS_A_SUMMARY.fullmatch, words(row)[:1]))]
    nameless = [] if words(-1) else [rows[-1]]
    numbers = numbers_in(sheet, column) if named or nameless else []
    for summary in *([row] for row in named + nameless), named:
        rest = sum(numbers) - sum(numbers[row] for row in summary)
        if any(math.isclose(numbers[row], rest, rel_tol=0.005) for row in summary):
            lines = ", ".join(str(sheet.lines[row]) for row in summary)
            if summary == nameless:
                raise InputError(
                    f"line {lines} could be a total or an empty message: delete it, or move it up"
                )
            notes.append(f"Left out, as totals: line {lines}.")
            return sheet.only([row for row in rows if row not in summary])
    return sheet


def numbers_in(sheet: Sheet, column: str) -> list[float]:
    """What one cell leaves open, such as 1.234, the other cells or the commas may settle."""
    cells = sheet.columns[column]
    plain = [_ungrouped(re.sub(r"[\s$€£¥]|%$", "", cell)) for cell in cells]
    unclear = [_MAY_BE_THOUSANDS.fullmatch(digits) for digits in plain]
    settled = (digits for digits, doubt in zip(plain, unclear, strict=True) if not doubt)
    decimal_marks = set("".join(settled) or "." * (sheet.delimiter == ","))
    numbers = []
    for line, cell, digits, doubt in zip(sheet.lines, cells, plain, unclear, strict=True):
        if doubt and doubt[1] not in decimal_marks:
            raise InputError(
                f"line {line}: the {column} {cell} could be thousands or a fraction; write it "
                "without a separator, or with another number of decimals"
            )
        try:
            numbers.append(float(digits.replace(",", ".")) / (100 if cell.endswith("%") else 1))
        except ValueError:
            raise InputError(f"line {line}: the {column} {cell!r} is not a plain number") from None
    return numbers


def _ungrouped(digits: str) -> str:
    """
    >>> [*map(_ungrouped, ["1,955.13", "1.955,13", "1,000,000", "1,955", "1.2.3"])]
    ['1955.13', '1955,13', '1000000', '1,955', '1.2.3']
    """
    grouped = _IS_GROUPED.fullmatch(digits)
    return digits.replace(grouped[1], "") if grouped else digits
