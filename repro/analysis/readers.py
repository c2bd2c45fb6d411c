"""Reads a language from any format that docs/analyze.md lists, told apart by content."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from repro.analysis.attributes import columns_of
from repro.analysis.channel_log import LOGGED, from_log
from repro.analysis.end_marks import chosen_or, found_in
from repro.analysis.language import MAX_MESSAGES, Language, make_language
from repro.analysis.table import from_sheet
from repro.errors import InputError, naming
from repro.files import reading, rest_of, text_of
from repro.language.codes import frequencies
from repro.language.export import labelled
from repro.records.record import Record, parse_record
from repro.spreadsheet import read_sheet

MAX_TEXT_BYTES, MAX_TENSOR_BYTES = 200_000_000, 2_000_000_000

_GZIP, _NUMPY, _TORCH = b"\x1f\x8b", b"\x93N", (b"PK", b"\x80\x02")
_FORMATS = "a CSV with a message column, LEMURIA's CSV or TSV, JSON lines, or a channel game's log"


def read_language(
    path: Path, end_mark: str | None = None, meanings: Sequence[str] | None = None
) -> Language:
    """`end_mark` overrides the format's own: a symbol, or `none`. `meanings` are columns."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; a run is a file in it: STUDY/records/ID.json.gz")
    with reading(path) as file, naming(path):
        start = file.read(2)
        if start == _NUMPY:
            raise InputError("it is a NumPy array; load it, and give it to repro.api.score")
        if start in _TORCH and path.suffix.lower() in (".xlsx", ".ods", ".numbers"):
            raise InputError("it is a workbook; save it as CSV")
        data = rest_of(file, MAX_TENSOR_BYTES if start in _TORCH else MAX_TEXT_BYTES, start)
        if start == _GZIP:
            data = _unzipped(data)
        is_record = start == _GZIP and re.match(rb'\s*\{\s*"', data) and b'"outcome"' in data
        if not is_record and start not in _TORCH:
            return _from_text(text_of(data), end_mark, meanings)
        _require_none(meanings)
        if not is_record:
            from repro.analysis.interaction import read_interaction

            return read_interaction(data, end_mark)
    record = parse_record(data, path)
    with naming(path):
        return _from_record(record, end_mark)


def _require_none(meanings: Sequence[str] | None) -> None:
    if meanings is not None:
        raise InputError("--meanings is for a table with named columns, and it is none")


def _unzipped(data: bytes) -> bytes:
    try:
        return rest_of(gzip.GzipFile(fileobj=io.BytesIO(data)), MAX_TEXT_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is a damaged gzip file ({error})") from error


def _from_record(record: Record, end_mark: str | None) -> Language:
    if end_mark not in (None, "0"):
        raise InputError("a record's end mark is always 0")
    if (lexicon := record.outcome.lexicon) is None:
        raise InputError("this run has no messages")
    meanings, messages, counts = zip(*lexicon.entries, strict=True)
    if list(lexicon.attributes) == ["rank"] and "distribution" in record.settings:
        shares = frequencies(len(messages), str(record.settings["distribution"]))
        return make_language(messages, {}, shares, end_mark=0, may_count=False)
    rows = np.repeat(np.arange(len(messages)), counts)
    columns = labelled(lexicon.attributes, [meanings[row] for row in rows])
    return make_language([messages[row] for row in rows], columns, end_mark=0)


def _from_text(text: str, chosen: str | None, meanings: Sequence[str] | None) -> Language:
    is_json = re.match(r'\s*\[\s*[-\d"\]].*\n\s*\[', text)  # whose words may include "message"
    if not is_json and (sheet := read_sheet(text, ("message", "msg"), MAX_MESSAGES)):
        return from_sheet(sheet, chosen, meanings)
    _require_none(meanings)
    if LOGGED.search(text):
        return from_log(text, chosen_or("0", chosen))
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if len(lines) > MAX_MESSAGES:
        raise InputError(f"it has more than the limit of {MAX_MESSAGES:,} lines")
    if lines and lines[0][1].lstrip().startswith("["):
        messages = [_json_message(*line) for line in lines]
        return make_language(messages, {}, end_mark=chosen_or(None, chosen))
    if lines and re.match(r'\s*"?\d+"?\s*\t.*\t', lines[0][1]):
        categories, rows = zip(*(_tsv_row(*line) for line in lines), strict=True)
        notes: list[str] = []
        end_mark = chosen_or(None, chosen or found_in(rows, notes))
        return make_language(rows, columns_of(categories), None, end_mark, notes)
    raise InputError(f"it is not {_FORMATS}" if lines else "it is empty")


def _json_message(line: int, text: str) -> list[str]:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, list) or not all(type(s) in (int, str) for s in message):
        raise InputError(f"line {line} is not one JSON array of symbols")
    return list(map(str, message))


def _tsv_row(line: int, text: str) -> tuple[list[str], list[str]]:
    cells = [cell.strip().strip('"').split() for cell in text.split("\t")]
    if len(cells) < 3 or any(cells[3:]):
        raise InputError(f"line {line} is not an index, a category and a message, between tabs")
    return cells[1], cells[2]
