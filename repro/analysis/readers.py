"""Reads a language from any format that docs/analyze.md lists, told apart by content."""

import json
import re
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from repro.analysis.language import MAX_MESSAGES, Language, columns_of, make_language
from repro.errors import InputError, naming
from repro.files import read_text
from repro.language.codes import frequencies
from repro.language.export import labelled
from repro.records.record import read_record
from repro.spreadsheet import Sheet, read_sheet, require_filled

MAX_TEXT_BYTES = 200_000_000
NO_END_MARK = "none"

_LOGGED = re.compile(r"input: *(\d+) *-> *message: *([\d, ]+?) *-> *output")
_IS_A_LIST = re.compile(r"\w[,;]\w|\d[,;] |^\[.*\]$|^\(.*[, ].*\)$")
_FORMATS = "a CSV with a message column, LEMURIA's CSV or TSV, JSON lines, or a channel game's log"


def read_language(path: Path, end_mark: str | None = None) -> Language:
    """`end_mark` overrides a text format's own: a symbol, or `none`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; a run is a file in it: STUDY/records/ID.json.gz")
    try:
        with path.open("rb") as file:
            start = file.read(2)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if start not in (b"\x1f\x8b", b"PK", b"\x80\x02"):
        text = read_text(path, MAX_TEXT_BYTES)
        with naming(path):
            return _from_text(text, end_mark)
    with naming(path):
        if end_mark is not None:
            raise InputError("--end-mark is for text formats; this one's is 0")
        if start == b"\x1f\x8b":
            return _from_record(path)
        if path.suffix.lower() in (".xlsx", ".ods", ".numbers"):
            raise InputError("it is a workbook; save it as CSV")
        from repro.analysis.interaction import read_interaction

        return read_interaction(path)


def _from_record(path: Path) -> Language:
    record = read_record(path)
    if (lexicon := record.outcome.lexicon) is None:
        raise InputError("this run has no messages")
    meanings, messages, counts = zip(*lexicon.entries, strict=True)
    if list(lexicon.attributes) == ["rank"] and "distribution" in record.settings:
        shares = frequencies(len(messages), str(record.settings["distribution"]))
        return make_language(messages, {}, shares, end_mark=0)
    rows = np.repeat(np.arange(len(messages)), counts)
    columns = labelled(lexicon.attributes, [meanings[row] for row in rows])
    return make_language([messages[row] for row in rows], columns, end_mark=0)


def _from_text(text: str, chosen: str | None) -> Language:
    def mark(usual: str | None) -> str | None:
        return usual if chosen is None else None if chosen == NO_END_MARK else chosen

    is_json = re.match(r'\s*\[\s*[-\d"\]].*\n\s*\[', text)  # whose words may include "message"
    if not is_json and (sheet := read_sheet(text, ("message", "msg"), MAX_MESSAGES)):
        return _from_sheet(sheet, mark("0" if {"msg", "cat"} <= sheet.columns.keys() else None))
    if _LOGGED.search(text):
        return _from_log(text, mark("0"))
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if len(lines) > MAX_MESSAGES:
        raise InputError(f"it has more than the limit of {MAX_MESSAGES:,} lines")
    if lines and lines[0][1].lstrip().startswith("["):
        return make_language([_json_message(*line) for line in lines], {}, end_mark=mark(None))
    if lines and re.match(r'\s*"?\d+"?\s*\t.*\t', lines[0][1]):
        categories, messages = zip(*(_tsv_row(*line) for line in lines), strict=True)
        found = mark(None) if chosen else _end_mark_of(messages)
        note = f"The end mark is {found}." if found else "There is no end mark."
        return make_language(messages, columns_of(categories), end_mark=found, notes=[note])
    raise InputError(f"it is not {_FORMATS}" if lines else "it is empty")


def _from_sheet(sheet: Sheet, end_mark: str | None) -> Language:
    columns = dict(sheet.columns)
    messages = [cell.split() for cell in columns.pop("message" if "message" in columns else "msg")]
    if {"msg", "cat"} <= sheet.columns.keys():
        require_filled(sheet, ["msg", "cat"])
        return make_language(
            messages, columns_of([c.split() for c in columns["cat"]]), None, end_mark
        )
    require_filled(sheet, columns)
    for line, message in zip(sheet.lines, messages, strict=True):
        if _IS_A_LIST.search(" ".join(message)):
            raise InputError(
                f"line {line}: separate the symbols with spaces alone, with no brackets"
            )
    shares, notes = None, []
    if any(re.search(r"\d", cell) for cell in columns.get("frequency", [])):
        shares = [
            _number(*cell) for cell in zip(sheet.lines, columns.pop("frequency"), strict=True)
        ]
    from_zero = [message[message.index("0") :] for message in messages if "0" in message]
    if end_mark is None and from_zero and all(set(tail) == {"0"} for tail in from_zero):
        notes.append("0 only ever ends a message, and was read as a symbol; see --end-mark.")
    if max(map(len, messages)) == 1:
        notes.append("No message has a space in it, so each is one symbol.")
    if columns:
        notes.append(f"Attributes: {', '.join(columns)}. Delete any column that is no meaning.")
    return make_language(messages, columns, shares, end_mark, notes)


def _number(line: int, cell: str) -> float:
    digits = re.sub(r"\s|%$", "", cell)
    if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}", digits):
        raise InputError(
            f"line {line}: the frequency {cell} could be thousands or a fraction; write it "
            "without a separator, or with another number of decimals"
        )
    try:
        return float(digits.replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        raise InputError(f"line {line}: the frequency {cell!r} is not a plain number") from None


def _from_log(text: str, end_mark: str | None) -> Language:
    dump: dict[int, list[str]] = {}
    expected = 0  # from the list before, in case the log was cut off
    for rank, message in _LOGGED.findall(text):
        if int(rank) in dump:
            dump, expected = {}, len(dump)
        dump[int(rank)] = message.replace(",", " ").split()
    if missing := set(range(max(len(dump), expected))) - dump.keys():
        raise InputError(f"its last list of messages lacks input {min(missing)}")
    messages = [dump[rank] for rank in range(len(dump))]
    note = f"The log's last list has {len(dump)} inputs; their frequencies are taken as 1/rank."
    return make_language(messages, {}, frequencies(len(dump)), end_mark, [note])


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


def _end_mark_of(messages: Sequence[Sequence[Hashable]]) -> str | None:
    """A symbol that only itself ever follows, and that only the longest messages lack."""
    longest = max(map(len, messages))

    def could_be(symbol: Hashable) -> bool:
        tails = (m[m.index(symbol) :] if symbol in m else None for m in messages)
        return all(
            len(m) == longest if tail is None else set(tail) == {symbol}
            for m, tail in zip(messages, tails, strict=True)
        )

    last = {message[-1] for message in messages if message}
    if "0" in last and could_be("0"):
        return "0"
    if len(last) > 1 and all(len(message) == longest for message in messages):
        return None  # a code of one length, whose last symbols vary
    shortest = min(messages, key=len)
    if shortest and could_be(shortest[-1]):
        return str(shortest[-1])
    if any("0" in message for message in messages):
        raise InputError("0 does not act as an end mark here; give --end-mark SYMBOL, or none")
    return None
