"""Messages and meanings as programs print them into a table's cell, or onto a line."""

import re
import unicodedata
from collections.abc import Sequence

from repro.errors import InputError
from repro.labels import as_whole

_BRACKETED = re.compile(
    r"(?:(?:tensor|array)\(|c|list)?[\[(]\[?([^\[\]]*?)\]?[\])](?:(?:, *\w+=.*)?\))?"
)
_WRAPPED = re.compile(r"\b(?:np\.\w+|tensor)\(([^()]*)\)")  # as NumPy prints a scalar in a list
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;]+)""")
_WITH_COMMAS = re.compile(r"[^\s,;\[\]()]+( ?[,;] ?[^\s,;\[\]()]+)*[,;]?")
_SURELY_A_LIST = re.compile(r"\w+([,;]\w+)+[,;]?|[\d. ]+([,;][\d. ]+)+|c?[\[(].*[,\d'\"] .*[\])]")
_JOINED = re.compile(r"\d+([-_.]\d+)*")


def lists_in(cells: Sequence[str]) -> list[list[str]] | None:
    """If every cell is a bracketed list, or empty. R leaves a list of one bare.

    >>> lists_in(["[1, 2.0]", "tensor([[ 3 14]])", "('a b', 'c')", "[np.int64(5)]", "[]"])
    [['1', '2'], ['3', '14'], ['a b', 'c'], ['5'], []]
    """
    found, is_rs = [], any(cell.startswith("c(") for cell in cells)
    for cell in cells:
        plain = cell if cell.startswith("tensor([") else _WRAPPED.sub(r"\1", cell)
        plain = f"[{plain}]" if not plain or (is_rs and plain.isalnum()) else plain
        if not (inner := _BRACKETED.fullmatch(" ".join(plain.split()))):
            return None
        if "..." in (items := _items(inner[1])):
            raise InputError(f"{cell:.40} was printed abridged, with ... for its middle")
        found.append(items)
    return found if any(cells) else None


def messages_in(
    cells: Sequence[str], lines: Sequence[int], letters: bool, notes: list[str]
) -> list[list[str]]:
    """What separates symbols is decided for the whole column, so that prose keeps its commas."""
    if (lists := lists_in(cells)) is not None:
        return [_letters("".join(own)) for own in lists] if letters else lists
    if letters:
        return [*map(_letters, cells)]
    filled = [cell for cell in cells if cell]
    if all(map(_WITH_COMMAS.fullmatch, filled)) and any(re.search("[,;]", c) for c in filled):
        notes.append("Commas or semicolons separate the symbols.")
        return [*map(_items, cells)]
    if all(map(_JOINED.fullmatch, filled)) and any(re.search(r"[-_]|\..*\.", c) for c in filled):
        notes.append("Dots or dashes separate the symbols.")
        return [re.findall(r"\d+", cell) for cell in cells]
    for line, cell in zip(lines, cells, strict=True):
        if _SURELY_A_LIST.fullmatch(cell):
            raise InputError(f"line {line} has a list of symbols, and others have spaces between")
    messages = [[*map(as_whole, c.split())] if "." in c else c.split() for c in cells]
    if max(map(len, messages)) == 1 and max(map(len, cells)) > 1:
        notes.append("No message has a space in it, so each is one symbol; or give --letters.")
    return messages


def _items(text: str) -> list[str]:
    return [as_whole("".join(found)) for found in _ITEM.findall(text)]


def _letters(word: str) -> list[str]:
    """An accent stays with its letter, and a space is none."""
    letters: list[str] = []
    for character in "".join(unicodedata.normalize("NFC", word).split()):
        if letters and unicodedata.category(character).startswith("M"):
            letters[-1] += character
        else:
            letters.append(character)
    return letters
