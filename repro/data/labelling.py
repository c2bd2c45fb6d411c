"""Finds a user's pictures and their labels: class subfolders, labelled file names, or a CSV."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from repro.data.images import SUFFIXES
from repro.data.scenes import ATTRIBUTES
from repro.errors import InputError, naming, some_of
from repro.files import read_text, text_of
from repro.labels import part_of_split, take_split, unified
from repro.spreadsheet import read_sheet, require_filled

log = logging.getLogger(__name__)

MAX_PICTURES = 500_000
MAX_CSV_BYTES = 100_000_000

_FILE_COLUMNS = "file", "filename", "file_name", "file name", "path", "image"

Columns = dict[str, list[str]]


class Labelled(NamedTuple):
    file: Path
    labels: tuple[str, ...]
    is_held_out: bool  # by the user's own split


def find_pictures(path: Path) -> tuple[list[str], list[Labelled]]:
    """With the attributes' names."""
    text = None if path.is_dir() else read_text(path, MAX_CSV_BYTES)
    with naming(path):
        files, columns = _from_folder(path) if text is None else _from_csv(text, path.parent)
        held_out = take_split(columns) or [False] * len(files)
        if not columns:
            raise InputError("its pictures have no labels")
        labels = zip(*(unified(*column) for column in columns.items()), strict=True)
    return list(columns), list(map(Labelled, files, labels, held_out))


def find_any_pictures(folder: Path) -> tuple[list[Path], Columns]:
    """With their `class` and `split`, where subfolders give those."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    with naming(folder):
        return _by_subfolder(folder, sorted(_pictures_in(folder)))


def name_of(path: Path) -> str:
    """A file's name may be in any encoding."""
    return text_of(os.fsencode(path.name))


def _from_csv(text: str, folder: Path) -> tuple[list[Path], Columns]:
    sheet = read_sheet(text, _FILE_COLUMNS, MAX_PICTURES)
    if sheet is None:
        raise InputError("it is neither a folder nor a CSV with a column named file")
    require_filled(sheet, sheet.columns)
    key = next(name for name in _FILE_COLUMNS if name in sheet.columns)
    files = _on_disk([folder / name.replace("\\", "/") for name in sheet.columns.pop(key)])
    file, uses = Counter(files).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{file} is listed {uses} times")
    if not sheet.columns:
        raise InputError(f"it needs a column of labels beside {key}")
    return files, sheet.columns


def _on_disk(files: Sequence[Path]) -> list[Path]:
    """A name that reads the same may have other bytes there, as accents do from a Mac."""

    def composed(path: Path) -> str:
        return unicodedata.normalize("NFC", name_of(path))

    @cache
    def entries(folder: Path) -> dict[str, Path]:
        return {composed(entry): entry for entry in folder.glob("*")}

    @cache
    def found(path: Path) -> Path:
        if os.path.lexists(path) or path == path.parent:
            return path
        folder = found(path.parent)
        return entries(folder).get(composed(path), folder / path.name)

    return [file if str(file).isascii() else found(file) for file in files]


def _from_folder(folder: Path) -> tuple[list[Path], Columns]:
    files, columns = _by_subfolder(folder, _pictures_in(folder, heeds_tables=True))
    return files, columns if "class" in columns else columns | _from_names(files)


def _by_subfolder(folder: Path, files: list[Path]) -> tuple[list[Path], Columns]:
    above = [list(file.relative_to(folder).parts[:-1]) for file in files]
    columns: Columns = {}
    for depth in 0, 1:  # as in train/cat, or in cat/train
        level = [parts[depth] if len(parts) > depth else "" for parts in above]
        found = set(map(part_of_split, set(level)))
        if not columns and (None not in found or found >= {"train", "held out"}):
            columns["split"] = [word or "(no folder)" for word in level]
            above = [parts[:depth] + parts[depth + 1 :] for parts in above]
    loose = sorted(file for file, parts in zip(files, above, strict=True) if not parts)
    if not loose:
        names = {name: name_of(Path(name)) for name in {parts[0] for parts in above}}
        return files, columns | {"class": [names[parts[0]] for parts in above]}
    if len(loose) < len(files):
        raise InputError(f"it has subfolders of pictures, and {loose[0].name} is in none of them")
    return files, columns


def _pictures_in(folder: Path, heeds_tables: bool = False) -> list[Path]:
    files: list[Path] = []
    others: list[Path] = []
    for file in _visible_files(folder):
        (files if file.suffix.lower() in SUFFIXES else others).append(file)
        if len(files) > MAX_PICTURES:
            raise InputError(f"it has more than the limit of {MAX_PICTURES:,} pictures")
    for table in others if heeds_tables else ():
        is_table = table.parent == folder and table.suffix.lower() == ".csv"
        if is_table and read_sheet(read_text(table, MAX_CSV_BYTES), _FILE_COLUMNS, MAX_PICTURES):
            raise InputError(f"set pictures to {table} to use its labels, or else move it away")
    if others:
        log.warning("Left out, as not pictures: %s", some_of(sorted(map(str, others))))
    if not files:
        raise InputError(f"it has no pictures ({', '.join(SUFFIXES)})")
    return files


def _from_names(files: Sequence[Path]) -> Columns:
    stems = (file.stem if file.stem.isascii() else name_of(file.with_suffix("")) for file in files)
    words = [stem.split("_") for stem in stems]
    width = max(2, Counter(map(len, words)).most_common(1)[0][0])
    named = zip(files, words, strict=True)
    if odd := sorted(f.name for f, w in named if len(w) != width or not w[0].isdecimal()):
        raise InputError(
            "without class subfolders or a CSV of labels, files must be named as "
            f"12_cube_red_up_left_big.png is, and these are not: {some_of(odd)}"
        )
    is_authors = width == 1 + len(ATTRIBUTES) and all(
        w[2] in ATTRIBUTES["color"] and w[5] in ATTRIBUTES["size"] for w in words
    )
    names = list(ATTRIBUTES) if is_authors else [f"attribute{n}" for n in range(1, width)]
    return {name: [w[place] for w in words] for place, name in enumerate(names, start=1)}


def _visible_files(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if not entry.name.startswith((".", "__MACOSX")):
            yield from _visible_files(entry) if entry.is_dir() else [entry]
