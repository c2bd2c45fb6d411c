"""A user's pictures and their labels: class subfolders, labelled file names, or a CSV."""

import hashlib
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from repro.data.images import SUFFIXES
from repro.data.scenes import ATTRIBUTES
from repro.data.world import World
from repro.errors import InputError, naming
from repro.files import digest, read_text
from repro.spreadsheet import read_sheet, require_filled

log = logging.getLogger(__name__)

MAX_PICTURES, MAX_CATEGORIES, MAX_ATTRIBUTES = 500_000, 1024, 64
SMALLEST_CATEGORY, LARGEST_CATEGORY = 5, 20_000
MAX_CSV_BYTES = 100_000_000

_FILE_COLUMNS = "file", "filename", "file_name", "file name", "path", "image"
_NAMED_AT_MOST = 20

Labelled = list[tuple[Path, Sequence[str]]]


class Collection(NamedTuple):
    world: World
    files: list[Path]
    digest: str  # of the labels and of every file's bytes


def read_collection(path: Path) -> Collection:
    text = None if path.is_dir() else read_text(path, MAX_CSV_BYTES)
    with naming(path):
        names, labelled = _from_folder(path) if text is None else _from_csv(text, path.parent)
        _, files = _categorise(names, labelled)  # refuses an unfit set before reading any of it
        if missing := [
            str(file) for file in files if not (file.is_file() and os.access(file, os.R_OK))
        ]:
            raise InputError(f"these are missing or unreadable: {some_of(missing)}")
        hashes = {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        world, files = _categorise(names, _without_copies(labelled, hashes))
    contents = [hashes[file] for file in files]
    return Collection(world, files, digest([list(world.attributes), world, contents]))


def some_of(items: Sequence[str]) -> str:
    more = len(items) - _NAMED_AT_MOST
    return "; ".join(items[:_NAMED_AT_MOST]) + (f"; and {more} more" if more > 0 else "")


def _from_csv(text: str, folder: Path) -> tuple[list[str], Labelled]:
    sheet = read_sheet(text, _FILE_COLUMNS, MAX_PICTURES)
    if sheet is None:
        raise InputError("it is neither a folder nor a CSV with a column named file")
    require_filled(sheet, sheet.columns)
    key = next(name for name in _FILE_COLUMNS if name in sheet.columns)
    files = [folder / name.replace("\\", "/") for name in sheet.columns.pop(key)]
    file, uses = Counter(files).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{file} is listed {uses} times")
    if not sheet.columns:
        raise InputError(f"it needs a column of labels beside {key}")
    return list(sheet.columns), list(
        zip(files, zip(*sheet.columns.values(), strict=True), strict=True)
    )


def _from_folder(folder: Path) -> tuple[list[str], Labelled]:
    files: list[Path] = []
    others: list[Path] = []
    for file in _visible_files(folder):
        (files if file.suffix.lower() in SUFFIXES else others).append(file)
        if len(files) > MAX_PICTURES:
            raise InputError(f"it has more than the limit of {MAX_PICTURES:,} pictures")
    for table in (
        file for file in others if file.parent == folder and file.suffix.lower() == ".csv"
    ):
        if read_sheet(read_text(table, MAX_CSV_BYTES), _FILE_COLUMNS, MAX_PICTURES):
            raise InputError(f"set pictures to {table} to use its labels, or else move it away")
    if others:
        log.warning("Left out, as not pictures: %s", some_of(sorted(map(str, others))))
    if not files:
        raise InputError(f"it has no pictures ({', '.join(SUFFIXES)})")

    loose = sorted(file for file in files if file.parent == folder)
    if not loose:
        return ["class"], [(file, file.relative_to(folder).parts[:1]) for file in files]
    if len(loose) < len(files):
        raise InputError(f"it has subfolders of pictures, and {loose[0].name} is in none of them")
    words = {file: file.stem.split("_") for file in loose}
    width = Counter(map(len, words.values())).most_common(1)[0][0]
    if odd := [f.name for f, w in words.items() if len(w) != max(width, 2) or not w[0].isdecimal()]:
        raise InputError(
            "without class subfolders or a CSV of labels, files must be named as "
            f"12_cube_red_up_left_big.png is, and these are not: {some_of(odd)}"
        )
    names = [f"attribute{number}" for number in range(1, width)]
    is_authors = len(names) == len(ATTRIBUTES) and all(
        w[2] in ATTRIBUTES["color"] and w[5] in ATTRIBUTES["size"] for w in words.values()
    )
    return list(ATTRIBUTES) if is_authors else names, [(f, w[1:]) for f, w in words.items()]


def _visible_files(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if not entry.name.startswith((".", "__MACOSX")):
            yield from _visible_files(entry) if entry.is_dir() else [entry]


def _without_copies(labelled: Labelled, hashes: Mapping[Path, str]) -> Labelled:
    """A copy could be trained on while its original is held out. The shortest path stays."""
    originals: dict[tuple[str, ...], Path] = {}
    for file, labels in sorted(labelled, key=lambda item: (len(str(item[0])), item[0])):
        originals.setdefault((hashes[file], *labels), file)
    kept = set(originals.values())
    if copies := sorted(str(file) for file in hashes.keys() - kept):
        log.warning("Left out, as copies of others in their category: %s", some_of(copies))
    return [(file, labels) for file, labels in labelled if file in kept]


def _categorise(names: list[str], labelled: Labelled) -> tuple[World, list[Path]]:
    if len(names) > MAX_ATTRIBUTES:
        raise InputError(f"it has more than the limit of {MAX_ATTRIBUTES} attributes")
    if clash := next((name for name in names if f"{name}_cv" in names), None):
        raise InputError(f"rename {clash}_cv: that is the name of {clash}'s cross-validated probe")
    values = [sorted({labels[i] for _, labels in labelled}) for i in range(len(names))]
    varying = {i: {v: n for n, v in enumerate(vs)} for i, vs in enumerate(values) if len(vs) > 1}
    members = defaultdict(list)
    for file, labels in labelled:
        members[tuple(index[labels[i]] for i, index in varying.items())].append(file)
    meanings = sorted(members)
    attributes = {names[i]: values[i] for i in varying}
    world = World(attributes, meanings, [len(members[meaning]) for meaning in meanings])

    rule = f"a category is one combination of {', '.join(names)}"
    if not 2 <= len(meanings) <= MAX_CATEGORIES:
        raise InputError(f"it needs 2 to {MAX_CATEGORIES} categories, not {len(meanings)}; {rule}")
    if unfit := [
        f"{world.label(category)} has {size}"
        for category, size in enumerate(world.sizes)
        if not SMALLEST_CATEGORY <= size <= LARGEST_CATEGORY
    ]:
        needs = f"needs {SMALLEST_CATEGORY} to {LARGEST_CATEGORY:,} distinct pictures"
        raise InputError(f"{rule}, and {needs}: {some_of(unfit)}")
    return world, [
        file for meaning in meanings for file in sorted(members[meaning], key=_by_number)
    ]


def _by_number(file: Path) -> list[str | int]:
    """So that 9 comes before 10."""
    parts = re.split(r"(\d+)", str(file))
    return [*(int(part) if place % 2 else part for place, part in enumerate(parts)), len(str(file))]
