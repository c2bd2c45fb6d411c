"""The languages in a table: our CSV, or LEMURIA's."""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from repro.analysis.attributes import columns_of
from repro.analysis.cells import lists_in, messages_in
from repro.analysis.end_marks import chosen_or, found_in, refuse_padding
from repro.analysis.language import Labelled, make_language
from repro.analysis.request import Request
from repro.errors import InputError, naming, some_of
from repro.labels import IS_A_NUMBER, MISSING, is_split, require_one_kind, unified
from repro.language.export import IS_ROW_NUMBER, MAY_BE_NO_MEANING, NAMES_A_LANGUAGE
from repro.language.frequencies import frequency_column, numbers_in, without_totals
from repro.spreadsheet import Sheet, require_filled

USUAL_KEYS = "message", "msg"
MOST_GROUPS = 10_000

_IS_NUMBERS = re.compile(r"\d+( +\d+)+")
_IS_A_ROW = re.compile(r"-?[\d.]+(, ?-?[\d.]+)+")
_MAY_BE_A_FRACTION = re.compile(r"-?\d+(\.\d{3})*,\d+")


def from_sheet(sheet: Sheet, request: Request) -> Iterator[Labelled]:
    notes: list[str] = []
    usual = [key for key in USUAL_KEYS if key in sheet.columns][:1]
    keys = _named("message", request.message or usual, sheet.columns)
    if not keys:
        raise not_understood(sheet.columns)
    if weighing := frequency_column(sheet):
        sheet = without_totals(sheet, weighing, notes)
    rest = [name for name in sheet.columns if name not in (*keys, weighing)]
    by = _named("by", request.by, rest)
    rest = [name for name in rest if name not in by]
    chosen = None if request.meanings is None else _named("meanings", request.meanings, rest)
    require_filled(sheet, [*by, *filter(None, [weighing])])

    is_dump = keys == ["msg"] and "cat" in sheet.columns
    is_lemurias = is_dump or {"index", "category"} == sheet.columns.keys() - {*keys}
    if len(keys) == 1:
        messages = _messages(sheet, keys[0], request.letters, notes)
    else:
        parts = [_positions(sheet, key, request.letters) for key in keys]
        messages = [[*itertools.chain(*row)] for row in zip(*parts, strict=True)]
    end_mark = request.end_mark
    if end_mark is None and is_lemurias:
        end_mark = "0" if is_dump else found_in(messages, notes)
    elif end_mark is None:
        refuse_padding(messages, notes)
    shares = numbers_in(sheet, weighing) if weighing else None

    # What the attributes are is decided once, so that the groups' scores can be compared.
    groups = _groups(sheet, by)
    if (labels := chosen) is None:
        labels = _attributes(
            sheet.only(max(groups.values(), key=len)) if by else sheet, rest, notes
        )
    require_filled(sheet, labels)
    notes = [*dict.fromkeys(notes), *[f"Attributes: {', '.join(labels)}."] * bool(labels)]
    mark, may_count = chosen_or(None, end_mark), "%" not in (weighing or "")
    meanings = _meanings(sheet, labels, is_lemurias)
    whole = make_language(messages, meanings, shares, mark, notes, may_count, chosen is not None)
    for values, rows in groups.items():
        about = dict(zip(by, values, strict=True))
        with naming(", ".join(f"{name} {value}" for name, value in about.items())):
            yield Labelled(about, whole.only(rows) if by else whole)


def not_understood(columns: Iterable[str]) -> InputError:
    return InputError(
        f"no column is named message. Its columns are {some_of([*columns])}. Give --message "
        "COLUMN, and --meanings A,B unless all the others are attributes."
    )


def _named(option: str, chosen: Sequence[str], columns: Iterable[str]) -> list[str]:
    names, known = list(dict.fromkeys(name.strip().lower() for name in chosen)), [*columns]
    if absent := [name for name in names if name not in known]:
        raise InputError(f"--{option}: there is no {absent[0]!r} among {', '.join(known)}")
    return names


def _groups(sheet: Sheet, by: Sequence[str]) -> dict[tuple[str, ...], Sequence[int]]:
    if not by:
        return {(): range(len(sheet.lines))}
    groups = defaultdict(list)
    for row, values in enumerate(zip(*(unified(n, sheet.columns[n]) for n in by), strict=True)):
        groups[values].append(row)
    if len(groups) > MOST_GROUPS:
        raise InputError(f"--by gives {len(groups):,} languages, past the limit of {MOST_GROUPS:,}")
    return dict(groups)


def _messages(sheet: Sheet, key: str, letters: bool, notes: list[str]) -> list[list[str]]:
    cells = sheet.columns[key]
    in_sentences = {s for cell in cells if " " in cell for s in cell.split()}
    for line, cell in zip(sheet.lines, cells, strict=True):
        # Among words of small letters, "nan" is one more.
        is_word = cell in in_sentences or (letters and cell.isalpha() and cell.islower())
        if cell in MISSING and not is_word:
            raise InputError(f"line {line} has no message: {cell} marks a missing value")
    return messages_in(cells, sheet.lines, letters, notes)


def _positions(sheet: Sheet, key: str, letters: bool) -> list[list[str]]:
    """One of several columns. Where a message has ended, R writes NA."""
    cells = ["" if cell in MISSING else cell for cell in sheet.columns[key]]
    return messages_in(cells, sheet.lines, letters, [])


def _meanings(
    sheet: Sheet, labels: Sequence[str], is_lemurias: bool
) -> dict[str, Sequence[Hashable]]:
    meanings: dict[str, Sequence[Hashable]] = {}
    for name in labels:
        cells = sheet.columns[name]
        rows = lists_in(cells)
        if all(map(_IS_A_ROW.fullmatch, cells)):
            if not all(map(_MAY_BE_A_FRACTION.fullmatch, cells)):
                rows = lists_in([f"[{cell}]" for cell in cells])
            elif sheet.delimiter in ",":
                raise InputError(
                    f"{name} {cells[0]} could be a fraction or two attributes: write it with a "
                    "point, or in brackets"
                )
        if (is_lemurias and name in ("cat", "category")) or all(map(_IS_NUMBERS.fullmatch, cells)):
            rows = rows or [cell.split() for cell in cells]
        if rows:
            parts = columns_of(rows).items()
            meanings |= {part if part not in meanings else f"{name} {part}": x for part, x in parts}
        else:
            require_one_kind(name, cells, sheet.lines)
            meanings[name] = unified(name, cells)
    return meanings


def _attributes(sheet: Sheet, names: Sequence[str], notes: list[str]) -> list[str]:
    columns = {name: sheet.columns[name] for name in names}
    others = [name for name, cells in columns.items() if is_split(cells)]
    for name in filter(IS_ROW_NUMBER.fullmatch, columns):
        is_pictures = name == "idx" and "cat" in columns  # LEMURIA numbers its pictures
        if is_pictures or (len(columns) > 1 and len(set(columns[name])) == len(columns[name])):
            others.append(name)
    if others:
        notes.append(f"Left out, as no part of a meaning: {', '.join(others)}.")
    kept = [name for name in columns if name not in others]
    if unclear := [name for name in kept if _may_be_no_meaning(name, set(columns[name]))]:
        raise InputError(
            f"{', '.join(unclear)} may be no part of a meaning: choose among {', '.join(kept)} "
            "with --meanings A,B, or if a column tells languages apart, give --by COLUMN. "
            'A column of counts must be named "frequency".'
        )
    return kept


def _may_be_no_meaning(name: str, labels: set[str]) -> bool:
    is_figures = all(IS_A_NUMBER.fullmatch(x) or x.lower() in ("true", "false") for x in labels)
    is_suspect = NAMES_A_LANGUAGE.fullmatch(name) or (
        is_figures and MAY_BE_NO_MEANING.fullmatch(name)
    )
    return len(labels) > 1 and bool(is_suspect)
