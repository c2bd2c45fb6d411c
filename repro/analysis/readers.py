"""Reads the languages in a file of any format that docs/analyze.md lists, or in a study."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from repro.analysis.language import Labelled, Language, make_language
from repro.analysis.npy import from_npy
from repro.analysis.request import Request
from repro.analysis.texts import from_text
from repro.errors import InputError, naming
from repro.files import reading, rest_of, text_of
from repro.language.codes import frequencies
from repro.language.export import labelled
from repro.records.lengths import current
from repro.records.record import Record, parse_record
from repro.records.roster import varies_epochs
from repro.records.store import stores_in

MAX_TEXT_BYTES, MAX_TENSOR_BYTES = 200_000_000, 2_000_000_000

_GZIP, _NUMPY, _TORCH = b"\x1f\x8b", b"\x93N", (b"PK", b"\x80\x02")


def languages_in(path: Path, request: Request) -> Iterator[Labelled]:
    if path.is_dir():
        yield from _from_folder(path, request)
        return
    with reading(path) as file, naming(path):
        data = _whole(file)
        if data.startswith(_GZIP):
            data = _unzipped(data)
    is_record = re.match(rb'\s*\{\s*"', data) and b'"first_losses"' in data
    record = parse_record(data, path) if is_record else None
    with naming(path):
        if record:
            yield Labelled({}, _from_record(record, request))
        elif data.startswith(_NUMPY):
            yield Labelled({}, from_npy(data, request))
        elif data.startswith(_TORCH):
            if path.suffix.lower() in (".xlsx", ".ods", ".numbers"):
                raise InputError("it is a workbook; save it as CSV")
            if path.suffix.lower() == ".npz":
                raise InputError("it holds several arrays; load them, and call repro.api.score")
            from repro.analysis.interaction import read_interaction

            yield Labelled({}, read_interaction(data, request))
        else:
            yield from from_text(text_of(data), request)


def _whole(file: BinaryIO | gzip.GzipFile) -> bytes:
    start = file.read(2)
    return rest_of(file, MAX_TENSOR_BYTES if start in (_NUMPY, *_TORCH) else MAX_TEXT_BYTES, start)


def _unzipped(data: bytes) -> bytes:
    try:
        return _whole(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is a damaged gzip file ({error})") from error


def _from_folder(folder: Path, request: Request) -> Iterator[Labelled]:
    stores, has_any = stores_in(folder), False
    if not stores:
        raise InputError(f"{folder} is no study's folder; for the files in it, give {folder}/*")
    for store in stores:
        records = store.records()
        records = current(records, varies_epochs([store], records))
        for record in sorted(records, key=lambda r: (r.seed, r.id)):
            if record.outcome.lexicon is not None:
                about = {"study": record.study} if len(stores) > 1 else {}
                settings = {axis: record.settings.get(axis, "default") for axis in record.axes}
                with naming(store.record_path(record.id)):
                    language, has_any = _from_record(record, request), True
                yield Labelled(
                    {**about, "seed": record.seed, **settings, "id": record.id}, language
                )
    if not has_any:
        raise InputError(f"no run in {folder} has messages")


def _from_record(record: Record, request: Request) -> Language:
    request.refuse("message", "by", "letters", what="a run's record")
    if request.end_mark not in (None, "0"):
        raise InputError("a record's end mark is always 0")
    if (lexicon := record.outcome.lexicon) is None:
        raise InputError("this run has no messages")
    meanings, messages, counts = zip(*lexicon.entries, strict=True)
    if list(lexicon.attributes) == ["rank"] and "distribution" in record.settings:
        request.refuse("meanings", what="a run of the Zipf game")
        shares = frequencies(len(messages), str(record.settings["distribution"]))
        return make_language(messages, {}, shares, end_mark=0, may_count=False)
    rows = np.repeat(np.arange(len(messages)), counts)
    columns = labelled(lexicon.attributes, [meanings[row] for row in rows])
    if absent := [name for name in request.meanings or () if name not in columns]:
        raise InputError(f"--meanings: there is no {absent[0]!r} among {', '.join(columns)}")
    chosen = columns if request.meanings is None else {n: columns[n] for n in request.meanings}
    return make_language([messages[row] for row in rows], chosen, end_mark=0)
