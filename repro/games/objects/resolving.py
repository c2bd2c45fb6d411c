"""Reads a study's data, and settles the settings that depend on it, or on other cells."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from repro.data.labelling import name_of
from repro.data.objects.objects import Objects
from repro.data.objects.prepared import digest_of
from repro.errors import InputError, some_of
from repro.files import path_from
from repro.games.objects.settings import ObjectsSettings

log = logging.getLogger(__name__)

_NAMES_SHOWN = 12


def resolved(cells: Sequence[ObjectsSettings], folder: Path) -> list[ObjectsSettings]:
    files: dict[str, dict[str, str]] = {"": {}}
    for written in dict.fromkeys(cell.data for cell in cells if cell.data):
        path = path_from(folder, written).resolve()
        files[written] = {"data": f"{name_of(path)}@{digest_of(path)}", "data_path": str(path)}
    found = [cell.model_copy(update=files[cell.data]) for cell in cells]
    # One task for the whole study, or its cells could not be compared.
    task = "discriminate" if any(map(_suggests_choosing, found)) else "reconstruct"
    found = [s.model_copy(update={"task": task}) if s.task == "auto" else s for s in found]
    # An agent plays only its share of the steps.
    most = max(max(s.senders, s.receivers) for s in found)
    found = [
        s if "epochs" in s.model_fields_set else s.model_copy(update={"epochs": most * s.epochs})
        for s in found
    ]
    for s in found:
        _require_classes(s)
    for line in dict.fromkeys(
        f"{s.data_path} has {_described(s.objects)}." for s in found if s.data
    ):
        log.info("%s", line)
    return found


def _suggests_choosing(s: ObjectsSettings) -> bool:
    is_asked = s.target == "class" or "distractors" in s.model_fields_set
    return is_asked or not s.objects.schema.categories


def _require_classes(s: ObjectsSettings) -> None:
    names, classes = s.objects.schema.classes, s.objects.classes
    if not s.wants_classes:
        return
    if classes is None or len(names) < 2:
        asking = 'target = "class"' if s.target == "class" else 'split = "classes"'
        raise InputError(f"{asking} needs data with labels, of two classes or more")
    alone = [names[place] for place in np.flatnonzero(np.bincount(classes) == 1)]
    if alone and (s.task, s.target) == ("discriminate", "class"):
        raise InputError(f'target = "class" needs two objects of each, and not: {some_of(alone)}')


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
