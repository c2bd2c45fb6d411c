"""Human languages, from a user's copy of the World Color Survey's files."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from repro.errors import InputError, naming
from repro.files import read_bytes, read_text, rest_of, text_of
from repro.language.colour import chips
from repro.language.corpus import Floats

CREDIT = "Cook, Kay and Regier, the World Color Survey Data Archives"

_MAX_BYTES = 100_000_000
_NO_ANSWER = "*", "?"


def read_survey(path: Path) -> dict[int, Floats]:
    """Each language's naming system, by its number. `path` is the zip file, or a folder."""
    with naming(path):
        places = {row[0]: f"{row[1].upper()}{row[2]}" for row in _rows(path, "chip.txt")}
        if sorted(places.values()) != sorted(chips.NAMES):
            raise InputError(f"chip.txt must give the row and column of all {chips.COUNT} chips")
        answers = pd.DataFrame(_rows(path, "term.txt"), columns=["language", "who", "chip", "term"])
        answers = answers[~answers["term"].isin(_NO_ANSWER)]
        if odd := set(answers["chip"]) - places.keys():
            raise InputError(f"term.txt has a chip {min(odd)}, which chip.txt lacks")
        if answers.empty:
            raise InputError("term.txt has no answers")
    answers["chip"] = answers["chip"].map(
        {n: chips.NAMES.index(name) for n, name in places.items()}
    )
    systems = {int(str(number)): _system(own) for number, own in answers.groupby("language")}
    return dict(sorted(systems.items()))


def _system(answers: pd.DataFrame) -> Floats:
    """A chip that nobody named gets the mean of the others."""
    terms, names = pd.factorize(answers["term"])
    counts = np.zeros((chips.COUNT, len(names)))
    np.add.at(counts, (answers["chip"], terms), 1)
    totals = counts.sum(1, keepdims=True)
    shares = counts / np.maximum(totals, 1)
    return np.asarray(np.where(totals > 0, shares, shares[totals[:, 0] > 0].mean(0)))


def _rows(path: Path, name: str) -> Iterator[list[str]]:
    """Not through a CSV reader, for which the term NA would be missing."""
    for number, line in enumerate(_text(path, name).splitlines(), start=1):
        cells = line.split()
        if cells and (len(cells) != 4 or not cells[0].isdecimal()):
            raise InputError(
                f"line {number} of {name} must have four fields, and start with a number"
            )
        yield from [cells] if cells else []


def _text(path: Path, name: str) -> str:
    if path.is_dir():
        return read_text(path / name, _MAX_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path, _MAX_BYTES))) as archive:
            (member,) = (own for own in archive.namelist() if Path(own).name == name)
            with archive.open(member) as file:
                return text_of(rest_of(file, _MAX_BYTES))
    except (zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"it must be a folder or a zip file, with one {name}") from error
