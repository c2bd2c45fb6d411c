"""Objects from a table, with a row for each."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from repro.data.objects.objects import MAX_OBJECTS, Objects, Schema, numbered
from repro.errors import InputError
from repro.files import reading, rest_of, text_of
from repro.labels import IS_A_NUMBER, as_whole, require_one_kind, take_split, unified
from repro.language.export import IS_ROW_NUMBER
from repro.language.frequencies import frequency_column, numbers_in, without_totals
from repro.spreadsheet import Sheet, read_sheet, require_filled

log = logging.getLogger(__name__)

_CLASS_NAMES = "class", "label", "labels", "category"

_MAX_BYTES, _MAX_CATEGORIES, _MAX_VALUES = 200_000_000, 64, 10_000
_FEW = 10  # numbers with so few levels are categories; among so few rows, nothing is a name


class Reading(NamedTuple):
    """What a study says of a table's columns. Lists have commas between their names."""

    categories: str = ""
    quantities: str = ""
    class_column: str = ""
    wants_classes: bool = False


def read_table(path: Path, how: Reading) -> Objects:
    with reading(path) as file:
        sheet = read_sheet(text_of(rest_of(file, _MAX_BYTES)), None, MAX_OBJECTS)
    if sheet is None:
        raise InputError("it is empty")
    _require_header(sheet)
    notes: list[str] = []
    if weighing := frequency_column(sheet):
        sheet = without_totals(sheet, weighing, notes)
    require_filled(sheet, sheet.columns)
    columns = {name: cells for name, cells in sheet.columns.items() if name != weighing}
    is_held_out = take_split(columns)
    class_names, classes = _take_classes(columns, how)
    categories, quantities = _by_kind(sheet, columns, how, notes)
    for note in notes:
        log.info("%s: %s", path, note)

    def table(found: list[np.ndarray], dtype: type) -> np.ndarray:
        return np.array(found, dtype).reshape(len(found), len(sheet.lines)).T.copy()

    labels = {name: own[0] for name, own in categories.items()}
    return Objects(
        Schema(categories=labels, quantities=list(quantities), classes=class_names),
        table([own[1] for own in categories.values()], np.int64),
        table(list(quantities.values()), float),
        classes,
        np.array(numbers_in(sheet, weighing)) if weighing else None,
        None if is_held_out is None else np.array(is_held_out),
    )


def _require_header(sheet: Sheet) -> None:
    """Or the first object would be lost."""
    if not (names := list(sheet.columns)):
        raise InputError("it has no column with values")
    widths = {len(cell.split()) for cell in [*names, *sheet.columns[names[0]]]}
    if len(names) == 1 and min(widths) > 1:
        raise InputError("its columns must be separated by commas or tabs, and not by spaces")
    is_pandas = names == [*map(str, range(len(names)))]
    like_data = [
        IS_A_NUMBER.fullmatch(name) or name in map(str.lower, cells)
        for name, cells in sheet.columns.items()
    ]
    if not is_pandas and 2 * sum(map(bool, like_data)) >= len(names):
        raise InputError(f"its first row, {', '.join(names):.80}, must name the columns")


def _named(setting: str, written: str, columns: dict[str, list[str]]) -> list[str]:
    names = [name.strip().lower() for name in written.split(",") if name.strip()]
    if absent := [name for name in names if name not in columns]:
        raise InputError(f"{setting}: there is no {absent[0]!r} among {', '.join(columns)}")
    return names


def _take_classes(
    columns: dict[str, list[str]], how: Reading
) -> tuple[list[str], np.ndarray | None]:
    if not how.wants_classes:
        return [], None
    names = _named("class_column", how.class_column, columns)
    names = names or [name for name in columns if name in _CLASS_NAMES]
    if len(names) != 1:
        raise InputError(f"set class_column to the one with the classes, of {', '.join(columns)}")
    return numbered(unified(names[0], columns.pop(names[0])))


def _by_kind(
    sheet: Sheet, columns: dict[str, list[str]], how: Reading, notes: list[str]
) -> tuple[dict[str, tuple[list[str], np.ndarray]], dict[str, np.ndarray]]:
    as_categories = _named("categories", how.categories, columns)
    as_quantities = _named("quantities", how.quantities, columns)
    if both := set(as_categories) & set(as_quantities):
        raise InputError(f"{both.pop()} is in both categories and quantities")
    categories, quantities, names = {}, {}, []
    for name, cells in columns.items():
        levels, numbers = set(cells), None
        if name not in as_categories:
            require_one_kind(name, cells, sheet.lines)
            if name in as_quantities or all(map(IS_A_NUMBER.fullmatch, levels)):
                numbers = np.array(numbers_in(sheet, name))
        if numbers is not None and (name in as_quantities or _is_quantity(name, numbers)):
            quantities[name] = numbers
        elif len(levels) > 1:
            categories[name] = numbered(unified(name, [*map(as_whole, cells)]))
            is_name = len(levels) == len(cells) and (len(cells) > _FEW or _is_id(name))
            names += [name] if is_name and name not in as_categories else []
    if names and len(names) < len(categories) + len(quantities):
        notes.append(f"Left out, as names that differ in every row: {', '.join(names)}.")
        categories = {name: own for name, own in categories.items() if name not in names}
    if len(categories) > _MAX_CATEGORIES:
        raise InputError(
            f"it has {len(categories)} columns of categories, and the limit is {_MAX_CATEGORIES}; "
            "name some in quantities, or save the numbers as .npy"
        )
    if sum(len(labels) for labels, _ in categories.values()) > _MAX_VALUES:
        raise InputError(f"its categories have more than the limit of {_MAX_VALUES:,} values")
    return categories, quantities


def _is_id(name: str) -> bool:
    return bool(IS_ROW_NUMBER.fullmatch(name)) or name.endswith(("_id", " id"))


def _is_quantity(name: str, numbers: np.ndarray) -> bool:
    """Whole numbers that fill most of their range, and repeat or count the rows, are codes."""
    levels = len(np.unique(numbers))
    if levels <= min(_FEW, len(numbers) / 2) or _is_id(name):
        return False
    span = np.ptp(numbers) + 1
    is_code = 2 * levels >= span and (2 * levels <= len(numbers) or levels == span)
    return bool((numbers % 1).any() or not is_code)
