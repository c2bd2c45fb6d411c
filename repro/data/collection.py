"""A user's pictures, sorted into categories, and named by their content."""

import hashlib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from repro.data.labelling import Labelled, find_pictures
from repro.data.world import World
from repro.errors import InputError, naming, some_of
from repro.files import digest

log = logging.getLogger(__name__)

MAX_CATEGORIES, MAX_ATTRIBUTES = 1024, 64
SMALLEST_CATEGORY, LARGEST_CATEGORY = 5, 20_000


class Collection(NamedTuple):
    world: World
    files: list[Path]
    digest: str  # of the labels, of any split, and of every file's bytes


def read_collection(path: Path) -> Collection:
    names, labelled = find_pictures(path)
    with naming(path):
        _, files = _categorise(names, labelled)  # refuses an unfit set before reading any of it
        if missing := [
            str(file) for file in files if not (file.is_file() and os.access(file, os.R_OK))
        ]:
            raise InputError(f"these are missing or unreadable: {some_of(missing)}")
        hashes = {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        world, files = _categorise(names, _without_copies(labelled, hashes))
    described = [part for part in world if part is not None]
    contents = [hashes[file] for file in files]
    return Collection(world, files, digest([list(world.attributes), described, contents]))


def _without_copies(labelled: list[Labelled], hashes: Mapping[Path, str]) -> list[Labelled]:
    """A copy could be trained on while its original is held out. The shortest path stays."""
    originals: dict[tuple[str, ...], Path] = {}
    for file, labels, _ in sorted(labelled, key=lambda p: (len(str(p.file)), p.file)):
        originals.setdefault((hashes[file], *labels), file)
    kept = set(originals.values())
    if copies := sorted(str(file) for file in hashes.keys() - kept):
        log.warning("Left out, as copies of others in their category: %s", some_of(copies))
    return [picture for picture in labelled if picture.file in kept]


def _categorise(names: list[str], labelled: list[Labelled]) -> tuple[World, list[Path]]:
    if len(names) > MAX_ATTRIBUTES:
        raise InputError(f"it has more than the limit of {MAX_ATTRIBUTES} attributes")
    if clash := next((name for name in names if f"{name}_cv" in names), None):
        raise InputError(f"rename {clash}_cv: that is the name of {clash}'s cross-validated probe")
    values = [sorted({picture.labels[i] for picture in labelled}) for i in range(len(names))]
    varying = {i: {v: n for n, v in enumerate(vs)} for i, vs in enumerate(values) if len(vs) > 1}
    members = defaultdict(list)
    for picture in sorted(labelled, key=lambda p: (p.is_held_out, _by_number(p.file))):
        members[tuple(index[picture.labels[i]] for i, index in varying.items())].append(picture)
    meanings = sorted(members)
    groups = [members[meaning] for meaning in meanings]
    world = World({names[i]: values[i] for i in varying}, meanings, list(map(len, groups)))
    if any(picture.is_held_out for picture in labelled):
        world = world._replace(trained=[sum(not p.is_held_out for p in own) for own in groups])

    rule = f"a category is one combination of {', '.join(names)}"
    if len(meanings) == 1:
        rule += f", and all are {' '.join(labelled[0].labels)}"
    elif unique := [
        name for name, own in zip(names, values, strict=True) if len(own) == len(labelled)
    ]:
        raise InputError(f"{unique[0]} differs for every picture, so it is no label; leave it out")
    if not 2 <= len(meanings) <= MAX_CATEGORIES:
        raise InputError(f"it needs 2 to {MAX_CATEGORIES} categories, not {len(meanings)}; {rule}")
    if unfit := [
        f"{world.label(category)} has {size}"
        for category, size in enumerate(world.sizes)
        if not SMALLEST_CATEGORY <= size <= LARGEST_CATEGORY
    ]:
        needs = f"needs {SMALLEST_CATEGORY} to {LARGEST_CATEGORY:,} distinct pictures"
        raise InputError(f"{rule}, and {needs}: {some_of(unfit)}")
    return world, [picture.file for own in groups for picture in own]


def _by_number(file: Path) -> list[str | int]:
    """So that 9 comes before 10."""
    parts = re.split(r"(\d+)", str(file))
    return [*(int(part) if place % 2 else part for place, part in enumerate(parts)), len(str(file))]
