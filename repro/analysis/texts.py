"""The languages in a text, whose format is told by its content."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from repro.analysis.attributes import columns_of
from repro.analysis.cells import messages_in
from repro.analysis.end_marks import chosen_or, found_in, refuse_padding
from repro.analysis.language import MAX_COLUMNS, MAX_MESSAGES, Labelled, Language, make_language
from repro.analysis.logs import from_log
from repro.analysis.request import Request
from repro.analysis.table import USUAL_KEYS, from_sheet, not_understood
from repro.errors import InputError
from repro.spreadsheet import Sheet, header_of, read_sheet

Lines = Sequence[tuple[int, str]]

_IS_JSON_LINES = re.compile(r'\s*\[\s*[-\d"\]].*\n\s*\[')
_IS_LEMURIAS = re.compile(r'\s*"?\d+"?\s*\t[^\t\n]*\t')
_IS_NUMBERS = re.compile(r"[-+\d\s.,;e]+")
_IS_LOGGED = re.compile(r'Namespace\(|\{"|Traceback |# |<[!a-zA-Z?][^>]*>$|.* -> ')


def from_text(text: str, request: Request) -> Iterator[Labelled]:
    keys = [name.lower() for name in request.message or USUAL_KEYS]
    is_json = _IS_JSON_LINES.match(text)  # whose words may include "message"
    if sheet := _of_objects(text) or (None if is_json else read_sheet(text, keys, MAX_MESSAGES)):
        yield from from_sheet(sheet, request)
    else:
        yield Labelled({}, from_log(text, request) or _from_lines(text, request))


def _from_lines(text: str, request: Request) -> Language:
    lines = _lines(text)
    if not lines:
        raise InputError("it is empty")
    if any(_IS_LOGGED.match(line) for _, line in lines[:50]) and not _IS_JSON_LINES.match(text):
        raise InputError("it is a log or a page, with no messages in a form that repro knows")
    first, columns = lines[0][1], header_of(text)
    is_array = re.match(r'\s*\[\s*[-\d"\[\]{]', text)
    if columns and not (is_array or _IS_LEMURIAS.match(text) or _IS_NUMBERS.fullmatch(first)):
        if request.message:
            raise InputError(
                f"--message: there is no {request.message[0]!r} among {', '.join(columns)}"
            )
        raise not_understood(columns)
    request.refuse("message", "meanings", "by", what="a file with no header")
    notes: list[str] = []
    if is_array and (messages := _json_messages(text, lines)) is not None:
        request.refuse("letters", what="JSON arrays")
        return make_language(messages, {}, end_mark=chosen_or(None, request.end_mark))
    numbers, cells = zip(*lines, strict=True)
    if _IS_LEMURIAS.match(text) and _has_lemurias_columns(cells):
        notes.append("It was read as LEMURIA's: an index, a category and a message.")
        categories, said = zip(*(_tsv_row(*line) for line in lines), strict=True)
        messages = messages_in(said, numbers, request.letters, notes)
        end_mark = chosen_or(None, request.end_mark or found_in(messages, notes))
        return make_language(messages, columns_of(categories), None, end_mark, notes)

    if len(names := re.split("[,;\t]", first.lstrip(",;\t"))) > 2 and names == [
        *map(str, range(len(names)))
    ]:
        raise InputError(f"line {numbers[0]} may be a header: give --message {','.join(names)}")
    if re.fullmatch(r'"[^"]*"( "[^"]*")+', first.strip()):
        raise InputError("its cells have spaces between them; save it as CSV")
    if gap := next((n for n, own in enumerate(numbers, start=numbers[0]) if n != own), None):
        raise InputError(
            f"line {gap} could be a gap or an empty message: delete it, or add a header"
        )
    if (
        len(cells) > 2
        and not _IS_NUMBERS.fullmatch(first)
        and all(map(_IS_NUMBERS.fullmatch, cells[1:]))
    ):
        raise not_understood([first])
    notes.append("Each line is a message, the first too. If that is a header, give --message.")
    messages = messages_in([cell.strip() for cell in cells], numbers, request.letters, notes)
    if request.end_mark is None:
        refuse_padding(messages, notes)
    return make_language(messages, {}, None, chosen_or(None, request.end_mark), notes)


def _lines(text: str) -> Lines:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if len(lines) > MAX_MESSAGES:
        raise InputError(f"it has more than the limit of {MAX_MESSAGES:,} lines")
    return lines


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _json_messages(text: str, lines: Lines) -> list[list[str]] | None:
    """An array on each line, or one array of them all. None if it does not even begin so."""
    whole = _parsed(text)
    if isinstance(whole, list) and whole and all(isinstance(row, list) for row in whole):
        rows = [(f"item {n}", row) for n, row in enumerate(whole, start=1)]
    elif re.match(r"\s*\[\s*[\[{]", text):
        raise InputError("it is not valid JSON, or its rows are of different kinds")
    elif _parsed(lines[0][1]) is None:
        return None
    else:
        rows = [(f"line {n}", _parsed(line)) for n, line in lines]
    for where, row in rows:
        if not isinstance(row, list) or not all(type(symbol) in (int, str) for symbol in row):
            raise InputError(f"{where} is not one JSON array of symbols")
    return [[*map(str, row)] for _, row in rows]


def _of_objects(text: str) -> Sheet | None:
    """JSON objects are a table's rows, on a line each or in one array. Or one has its columns."""
    if not re.match(r'\s*(\[\s*)?\{\s*"', text):
        return None
    whole = _parsed(text)
    if isinstance(whole, dict):
        columns = [[*own.values()] if isinstance(own, dict) else own for own in whole.values()]
        if not all(isinstance(own, list) and len(own) == len(columns[0]) > 0 for own in columns):
            raise InputError("it is one JSON object, whose values are not columns of one length")
        whole = [dict(zip(whole, row, strict=True)) for row in zip(*columns, strict=True)]
    rows = [*enumerate(whole, 1)] if whole else [(n, _parsed(line)) for n, line in _lines(text)]
    if not all(isinstance(row, dict) for _, row in rows):
        return None
    flat = [dict(_cells(row)) for _, row in rows]
    names = dict.fromkeys(name for row in flat for name in row)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"its {len(names)} keys pass the limit of {MAX_COLUMNS}")
    return Sheet({n: [row.get(n, "") for row in flat] for n in names}, [n for n, _ in rows], "")


def _cells(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in row.items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        yield from ((f"{name} {part}".strip().lower(), _as_cell(own)) for part, own in parts)


def _as_cell(value: object) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _has_lemurias_columns(lines: Sequence[str]) -> bool:
    """Else each cell is a symbol."""
    indices, is_narrow = (
        {line.partition("\t")[0] for line in lines},
        lines[0].strip().count("\t") < 3,
    )
    return any(" " in line.strip() for line in lines) or (is_narrow and len(indices) == len(lines))


def _tsv_row(line: int, text: str) -> tuple[list[str], str]:
    cells = [cell.strip().strip('"').strip() for cell in text.split("\t")]
    if len(cells) < 3 or any(cells[3:]):
        raise InputError(f"line {line} is not an index, a category and a message, between tabs")
    return cells[1].split(), cells[2]
