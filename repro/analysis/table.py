"""A language from a table: our CSV, or LEMURIA's."""

import math
import re
from collections.abc import Hashable, Sequence

from repro.analysis.attributes import columns_of
from repro.analysis.end_marks import NO_END_MARK, chosen_or, found_in, is_padded
from repro.analysis.language import Language, make_language
from repro.errors import InputError
from repro.labels import as_whole, is_split, unified
from repro.language.export import FREQUENCY_COLUMNS, MAYBE_FREQUENCIES, ROW_COLUMNS
from repro.spreadsheet import Sheet, require_filled

_IS_A_LIST = re.compile(r"\w[,;]\w|\d[,;] |^\[.*\]$|^\(.*[, ].*\)$")
_IS_NUMBERS = re.compile(r"\d+( +\d+)+")
_IS_A_NUMBER = re.compile(r"[-+]?[\d ,.]+(e[-+]?\d+)? ?%?", re.IGNORECASE)
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.])\d{3}")
_IS_A_TOTAL = re.compile(r"(grand )?(totale?s?|summ?[ae]?|somme|gesamt\w*|all):?", re.IGNORECASE)


def from_sheet(sheet: Sheet, end_mark: str | None) -> Language:
    notes: list[str] = []
    key = "message" if "message" in sheet.columns else "msg"
    weighing = _frequency_column(sheet)
    if weighing and _ends_in_a_total(sheet, weighing):
        notes.append(f"Line {sheet.lines[-1]} is a total, and was left out.")
        sheet = Sheet({name: cells[:-1] for name, cells in sheet.columns.items()}, sheet.lines[:-1])
    is_dump = key == "msg" and "cat" in sheet.columns
    is_lemurias = is_dump or {"index", "category"} == sheet.columns.keys() - {key}
    labels = _meaning_columns(sheet, {key, weighing}, notes)
    require_filled(sheet, [*labels, *filter(None, [weighing])])

    messages = _messages(sheet, key)
    if end_mark is None and is_lemurias:
        end_mark = "0" if is_dump else found_in(messages, notes)
    elif end_mark is None and is_padded(messages):
        raise InputError(
            f"0 only ever ends a message, so may be padding: give --end-mark 0, or {NO_END_MARK}"
        )
    if max(map(len, messages)) == 1:
        notes.append("No message has a space in it, so each is one symbol.")

    meanings: dict[str, Sequence[Hashable]] = {}
    for name, cells in labels.items():
        if (is_lemurias and name in ("cat", "category")) or all(map(_IS_NUMBERS.fullmatch, cells)):
            parts = columns_of([cell.split() for cell in cells]).items()
            meanings |= {part if part not in meanings else f"{name} {part}": x for part, x in parts}
        else:
            meanings[name] = unified(name, cells)
    if labels:
        notes.append(f"Attributes: {', '.join(labels)}.")
    shares = _numbers(sheet.columns[weighing], sheet.lines) if weighing else None
    return make_language(messages, meanings, shares, chosen_or(None, end_mark), notes)


def _messages(sheet: Sheet, key: str) -> list[list[str]]:
    for line, cell in zip(sheet.lines, sheet.columns[key], strict=True):
        if _IS_A_LIST.search(cell):
            raise InputError(
                f"line {line}: separate the symbols with spaces alone, with no brackets"
            )
    return [[*map(as_whole, c.split())] if "." in c else c.split() for c in sheet.columns[key]]


def _meaning_columns(
    sheet: Sheet, taken: set[str | None], notes: list[str]
) -> dict[str, list[str]]:
    columns = {name: cells for name, cells in sheet.columns.items() if name not in taken}
    for name in sorted(columns.keys() & MAYBE_FREQUENCIES):
        if all(map(_IS_A_NUMBER.fullmatch, filter(None, columns[name]))):
            raise InputError(
                f"the column {name} could be an attribute, or how often a row occurs: "
                f'name it "{name} label", or "frequency"'
            )
    others = [name for name, cells in columns.items() if is_split(cells)]
    for name in sorted(columns.keys() & ROW_COLUMNS):
        is_pictures = name == "idx" and "cat" in columns  # LEMURIA numbers its pictures
        if is_pictures or (len(columns) > 1 and len(set(columns[name])) == len(sheet.lines)):
            others.append(name)
    if others:
        notes.append(f"Left out, as no part of a meaning: {', '.join(others)}.")
    return {name: cells for name, cells in columns.items() if name not in others}


def _frequency_column(sheet: Sheet) -> str | None:
    names = [
        name
        for name, cells in sheet.columns.items()
        if name in FREQUENCY_COLUMNS and any(re.search(r"\d", cell) for cell in cells)
    ]
    if len(names) > 1:
        raise InputError(f"{' and '.join(names)} each give frequencies; keep one")
    return names[0] if names else None


def _ends_in_a_total(sheet: Sheet, weighing: str) -> bool:
    """It may say so in any column. A word of the language is told from it by the sum."""
    last = (cells[-1] for cells in sheet.columns.values())
    if not any(map(_IS_A_TOTAL.fullmatch, last)) or "" in sheet.columns[weighing]:
        return False
    *others, total = _numbers(sheet.columns[weighing], sheet.lines)
    return len(others) > 1 and math.isclose(sum(others), total, rel_tol=0.02)


def _numbers(cells: Sequence[str], lines: Sequence[int]) -> list[float]:
    """What one cell leaves open, such as 1.234, the others may settle."""
    plain = [re.sub(r"\s|%$", "", cell) for cell in cells]
    unclear = [_MAY_BE_THOUSANDS.fullmatch(digits) for digits in plain]
    settled = (digits for digits, doubt in zip(plain, unclear, strict=True) if not doubt)
    decimal_marks = set("".join(settled)) | ({"."} if all(unclear) else set())
    numbers = []
    for line, cell, digits, doubt in zip(lines, cells, plain, unclear, strict=True):
        if doubt and doubt[1] not in decimal_marks:
            raise InputError(
                f"line {line}: the frequency {cell} could be thousands or a fraction; write it "
                "without a separator, or with another number of decimals"
            )
        try:
            numbers.append(float(digits.replace(",", ".")) / (100 if cell.endswith("%") else 1))
        except ValueError:
            raise InputError(f"line {line}: the frequency {cell!r} is not a plain number") from None
    return numbers
