"""Reads a study's data, and settles the settings that depend on it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from repro.data.labelling import name_of
from repro.data.objects.objects import Objects
from repro.data.objects.prepared import digest_of
from repro.errors import InputError
from repro.files import path_from
from repro.games.objects.settings import ObjectsSettings

log = logging.getLogger(__name__)

_NAMES_SHOWN = 12


def resolved(cells: Sequence[ObjectsSettings], folder: Path) -> list[ObjectsSettings]:
    files: dict[str, dict[str, str]] = {"": {}}
    for written in dict.fromkeys(cell.data for cell in cells if cell.data):
        path = path_from(folder, written).resolve()
        files[written] = {"data": f"{name_of(path)}@{digest_of(path)}", "data_path": str(path)}
    found = [_with_task(cell.model_copy(update=files[cell.data])) for cell in cells]
    for line in dict.fromkeys(
        f"{s.data_path} has {_described(s.objects)}." for s in found if s.data
    ):
        log.info("%s", line)
    return found


def _with_task(s: ObjectsSettings) -> ObjectsSettings:
    schema = s.objects.schema
    if s.wants_classes and (s.data or not s.class_column) and len(schema.classes) < 2:
        asking = 'target = "class"' if s.target == "class" else 'split = "classes"'
        raise InputError(f"{asking} needs data with labels, of two classes or more")
    if s.task != "auto":
        return s
    chooses = not schema.categories or s.target == "class" or "distractors" in s.model_fields_set
    return s.model_copy(update={"task": "discriminate" if chooses else "reconstruct"})


def _described(objects: Objects) -> str:
    schema, parts = objects.schema, [f"{len(objects.codes):,} objects"]
    if schema.categories:
        named = (f"{name} ({len(values)})" for name, values in schema.categories.items())
        parts.append(f"categories: {', '.join(named)}")
    if schema.means:
        is_listed = 0 < len(schema.quantities) <= _NAMES_SHOWN
        parts.append(
            f"quantities: {', '.join(schema.quantities) if is_listed else len(schema.means)}"
        )
    if schema.classes:
        parts.append(f"classes: {len(schema.classes)}")
    if objects.frequencies is not None:
        parts.append("frequencies")
    if objects.is_held_out is not None:
        parts.append(f"held out: {objects.is_held_out.sum():,}")
    return "; ".join(parts)
