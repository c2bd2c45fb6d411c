"""A user's objects, checked and standardised once, in a file that every run and process maps."""

import hashlib
import logging
from collections.abc import Iterator
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from typing import Any, cast
from zipfile import BadZipFile

import numpy as np

from repro import locations
from repro.data.objects import vectors
from repro.data.objects.objects import Objects, Schema, require_count
from repro.data.objects.table import Reading, read_table
from repro.errors import InputError, ReproError, naming
from repro.files import atomic_write, digest, locked, reading
from repro.language.corpus import distinct_rows

log = logging.getLogger(__name__)

_VERSION = 1  # of how files are read
_NUMBERS_AT_ONCE = 1 << 21
_WORKBOOKS = ".xlsx", ".xls", ".ods", ".numbers"


def digest_of(path: Path) -> str:
    if path.is_dir():
        raise InputError(f"{path} is a folder; for pictures, first run repro data embed on it")
    with reading(path) as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()[:16]


@lru_cache(maxsize=16)
def load_objects(path: Path, content: str, how: Reading) -> Objects:
    """`content` is the file's digest. The file is read only if the cache lacks it."""
    stored = locations.cache("objects") / f"{digest([_VERSION, content, how])}.npz"
    with locked(stored.with_suffix(".lock"), locations.CACHE_REMEDY):
        if not (stored.exists() and stored.with_suffix(".npy").exists()):
            if digest_of(path) != content:
                raise InputError(f"{path} has changed since the study began")
            with naming(path):
                _store(*_distinct(_read(path, how), path, how.wants_classes), stored)
    try:
        with np.load(stored) as file:
            arrays = dict(file)
        schema = Schema.model_validate_json(arrays.pop("schema").tobytes())
        return Objects(schema, numbers=np.load(stored.with_suffix(".npy"), "c"), **arrays)
    except (ValueError, EOFError, KeyError, BadZipFile) as error:
        raise ReproError(f"{stored} is damaged; delete it, and it will be made again") from error


def _read(path: Path, how: Reading) -> Objects:
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError("it is a workbook; save its sheet as CSV")
    if path.suffix.lower() not in vectors.SUFFIXES:
        return read_table(path, how)
    if how.categories or how.quantities or how.class_column:
        raise InputError("categories, quantities and class_column are for a table's columns")
    return vectors.read_vectors(path)


def _chunks(numbers: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    for some in np.array_split(rows, 1 + len(rows) * numbers.shape[1] // _NUMBERS_AT_ONCE):
        yield numbers[some].astype(float)


def _distinct(found: Objects, path: Path, by_class: bool) -> tuple[Objects, np.ndarray]:
    """With the rows of `numbers` to keep. A copy could be trained on while another is held out."""
    count, keys = len(found.codes), list[bytes]()
    for chunk in _chunks(found.numbers, np.arange(count)):
        if not (is_finite := np.isfinite(chunk).all(1)).all():
            raise InputError(f"row {len(keys) + is_finite.argmin() + 1} has a NaN or an infinity")
        keys += [hashlib.sha256(row).digest()[:8] for row in chunk + 0.0]  # -0 is 0
    weights = np.ones(count) if found.frequencies is None else found.frequencies
    if not (is_fit := (weights > 0) & np.isfinite(weights)).all():
        raise InputError(f"row {is_fit.argmin() + 1} needs a frequency over 0")
    inputs = np.column_stack([np.frombuffer(b"".join(keys), np.int64), found.codes])
    which = looks = distinct_rows(inputs)[1]
    if by_class and found.classes is not None:
        which = distinct_rows(np.column_stack([looks, found.classes]))[1]
    if ambiguous := which.max() - looks.max():
        log.warning("%s: %d objects differ from another only in their class.", path, ambiguous)
        found = found._replace(looks=looks)
    rows = np.sort(np.unique(which, return_index=True)[1])
    require_count(len(rows))
    if len(rows) == count:
        return found, rows

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(which, values)[which[rows]]

    log.info("%s: %d rows repeat others, and add to their frequency.", path, count - len(rows))
    is_held_out = found.is_held_out
    if is_held_out is not None:
        # A held-out row adds nothing to how often its twin is trained on.
        weights = weights * (~is_held_out | (np.bincount(which, ~is_held_out) == 0)[which])
        was_held_out, is_held_out = totals(is_held_out) > 0, totals(~is_held_out) == 0
        if shared := int((was_held_out & ~is_held_out).sum()):
            log.warning("%s: %d objects are on both sides of its split, so train.", path, shared)
    own = {
        n: x[rows]
        for n in ("codes", "classes", "names", "looks")
        if (x := getattr(found, n)) is not None
    }
    own.setdefault("names", rows + 1)
    return found._replace(**own, frequencies=totals(weights), is_held_out=is_held_out), rows


def _store(found: Objects, rows: np.ndarray, path: Path) -> None:
    trained = rows if found.is_held_out is None else rows[~found.is_held_out]
    means = sum(chunk.sum(0) for chunk in _chunks(found.numbers, trained)) / len(trained)
    squares = sum(np.square(chunk - means).sum(0) for chunk in _chunks(found.numbers, trained))
    spreads = np.sqrt(squares / len(trained))
    spreads[spreads <= 1e-9 * np.abs(means)] = 1  # a constant, but for rounding
    scaling = {"means": np.asarray(means).tolist(), "spreads": spreads.tolist()}
    schema = found.schema.model_copy(update=scaling)
    with atomic_write(path.with_suffix(".npy")) as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), schema.width)}
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in _chunks(found.numbers, rows):
            file.write(schema.standardised(chunk).tobytes())
    arrays: dict[str, Any] = found._asdict() | {
        "schema": np.frombuffer(schema.model_dump_json().encode(), "u1")
    }
    with atomic_write(path) as file:
        np.savez(file, **{n: x for n, x in arrays.items() if x is not None and n != "numbers"})
