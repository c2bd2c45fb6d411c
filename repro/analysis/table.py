"""A language from a table: our CSV, or LEMURIA's."""

import re
from collections.abc import Hashable, Sequence

from repro.analysis.attributes import columns_of
from repro.analysis.end_marks import NO_END_MARK, chosen_or, found_in, likely_padding
from repro.analysis.language import Language, make_language
from repro.errors import InputError
from repro.labels import IS_A_NUMBER, MISSING, as_whole, is_split, require_one_kind, unified
from repro.language.export import IS_ROW_NUMBER, MAY_BE_NO_MEANING
from repro.language.frequencies import frequency_column, numbers_in, without_totals
from repro.spreadsheet import Sheet, require_filled

_IS_A_LIST = re.compile(r"\w[,;]\w|\d[,;] |^\[.*\]$|^\(.*[, ].*\)$")
_IS_NUMBERS = re.compile(r"\d+( +\d+)+")


def from_sheet(sheet: Sheet, end_mark: str | None, chosen: Sequence[str] | None) -> Language:
    notes: list[str] = []
    key = "message" if "message" in sheet.columns else "msg"
    if weighing := frequency_column(sheet):
        sheet = without_totals(sheet, weighing, notes)
    is_dump = key == "msg" and "cat" in sheet.columns
    is_lemurias = is_dump or {"index", "category"} == sheet.columns.keys() - {key}
    others = {name: cells for name, cells in sheet.columns.items() if name not in (key, weighing)}
    labels = _meaning_columns(others, chosen, notes)
    require_filled(sheet, [*labels, *filter(None, [weighing])])

    messages = _messages(sheet, key)
    if end_mark is None and is_lemurias:
        end_mark = "0" if is_dump else found_in(messages, notes)
    elif end_mark is None and (mark := likely_padding(messages)):
        raise InputError(
            f"{mark} may end or pad its messages: give --end-mark {mark}, or {NO_END_MARK}"
        )
    if max(map(len, messages)) == 1:
        notes.append("No message has a space in it, so each is one symbol.")

    meanings: dict[str, Sequence[Hashable]] = {}
    for name, cells in labels.items():
        if (is_lemurias and name in ("cat", "category")) or all(map(_IS_NUMBERS.fullmatch, cells)):
            parts = columns_of([cell.split() for cell in cells]).items()
            meanings |= {part if part not in meanings else f"{name} {part}": x for part, x in parts}
        else:
            require_one_kind(name, cells, sheet.lines)
            meanings[name] = unified(name, cells)
    if labels:
        notes.append(f"Attributes: {', '.join(labels)}.")
    shares = numbers_in(sheet, weighing) if weighing else None
    return make_language(messages, meanings, shares, chosen_or(None, end_mark), notes)


def _messages(sheet: Sheet, key: str) -> list[list[str]]:
    in_sentences = {s for cell in sheet.columns[key] if " " in cell for s in cell.split()}
    for line, cell in zip(sheet.lines, sheet.columns[key], strict=True):
        if cell in MISSING and cell not in in_sentences:
            raise InputError(f"line {line} has no message: {cell} marks a missing value")
        if _IS_A_LIST.search(cell):
            raise InputError(
                f"line {line}: separate the symbols with spaces alone, with no brackets"
            )
    return [[*map(as_whole, c.split())] if "." in c else c.split() for c in sheet.columns[key]]


def _meaning_columns(
    columns: dict[str, list[str]], chosen: Sequence[str] | None, notes: list[str]
) -> dict[str, list[str]]:
    if chosen is not None:
        names = [name.strip().lower() for name in chosen]
        if absent := [name for name in names if name not in columns]:
            raise InputError(f"--meanings: there is no {absent[0]!r} among {', '.join(columns)}")
        return {name: columns[name] for name in names}
    others = [name for name, cells in columns.items() if is_split(cells)]
    for name in filter(IS_ROW_NUMBER.fullmatch, columns):
        is_pictures = name == "idx" and "cat" in columns  # LEMURIA numbers its pictures
        if is_pictures or (len(columns) > 1 and len(set(columns[name])) == len(columns[name])):
            others.append(name)
    if others:
        notes.append(f"Left out, as no part of a meaning: {', '.join(others)}.")
    kept = {name: cells for name, cells in columns.items() if name not in others}
    if unclear := [name for name, cells in kept.items() if _may_be_no_meaning(name, set(cells))]:
        raise InputError(
            f"{', '.join(unclear)} may be no part of a meaning: choose among {', '.join(kept)} "
            'with --meanings A,B. A column of counts must be named "frequency".'
        )
    return kept


def _may_be_no_meaning(name: str, labels: set[str]) -> bool:
    is_figures = all(IS_A_NUMBER.fullmatch(x) or x.lower() in ("true", "false") for x in labels)
    return is_figures and len(labels) > 1 and bool(MAY_BE_NO_MEANING.fullmatch(name))
