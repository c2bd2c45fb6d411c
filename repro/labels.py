"""Labels as people type them, and as their programs save them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from repro.errors import InputError, some_of

MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}

IS_A_NUMBER = re.compile(r"[-+]?[$€£¥]?[\d\s,.]+(e[-+]?\d+)?\s?[%$€£¥]?", re.IGNORECASE)
_IS_A_FRACTION = re.compile(r"-?\d*[.,]\d+")
_IS_NUMPYS = re.compile(r"-?\d\.\d{18}e\+0\d")  # as savetxt writes by default
_SPLIT_COLUMNS = "split", "partition", "is_train", "is_valid", "is_val", "is_test"
_TRAINING = {"train", "training"}
_HELD_OUT = {
    "val",
    "valid",
    "validation",
    "dev",
    "eval",
    "evaluation",
    "test",
    "testing",
    "holdout",
}

_SHORTEST_WORD = 3  # letters; with fewer, as in A and a, case may be the point


def unified(name: str, labels: list[str]) -> list[str]:
    """With one spelling, the commonest, for each number and each word.

    >>> unified("x", ["CAT", "2", "cat", "cat", "2.0", "02"])
    ['cat', '2', 'cat', 'cat', '2', '02']
    """
    spellings: dict[str, str] = {}
    chosen = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        composed = unicodedata.normalize("NFC", label)
        first = chosen[label] = spellings.setdefault(folded(label), label)
        differs_in_case = as_whole(composed) != as_whole(unicodedata.normalize("NFC", first))
        if differs_in_case and sum(map(str.isalpha, composed)) < _SHORTEST_WORD:
            raise InputError(
                f"{name} has both {first} and {label}; spell them alike, "
                "or tell them apart by more than their case"
            )
    return [chosen[label] for label in labels]


def folded(label: str) -> str:
    """What all its spellings share."""
    return as_whole(unicodedata.normalize("NFC", label)).casefold()


def as_whole(text: str) -> str:
    """A whole number that was saved as a float gets its own spelling back."""
    if _IS_NUMPYS.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    whole, point, decimals = text.partition(".")
    is_whole = point and whole.removeprefix("-").isdecimal() and not decimals.strip("0")
    return whole if is_whole else text


def is_split(labels: Iterable[str]) -> bool:
    """Whether they say what is for training, and what is held out."""
    parts = set()
    for label in set(labels):
        if (part := part_of_split(label)) is None:
            return False
        parts.add(part)
    return "train" in parts


def part_of_split(label: str) -> Literal["train", "held out"] | None:
    """
    >>> [*map(part_of_split, ["seg_train", "Test set", "val2017", "trainer"])]
    ['train', 'held out', 'held out', None]
    """
    words = set(re.findall("[a-z]+", label.casefold()))
    return "train" if words & _TRAINING else "held out" if words & _HELD_OUT else None


def take_split(columns: dict[str, list[str]]) -> list[bool] | None:
    """Whether each row is held out, if a column says so. That column is removed."""
    names = [name for name, column in columns.items() if name in _SPLIT_COLUMNS or is_split(column)]
    if len(names) > 1:
        raise InputError(f"{' and '.join(names)} each give a split; keep one")
    if not names:
        return None
    words = columns.pop(names[0])
    parts = {word: part_of_split(word) for word in set(words)}
    if odd := sorted(word for word, part in parts.items() if part is None):
        raise InputError(f"its {names[0]} must be train, val or test, and not {some_of(odd)}")
    return [parts[word] == "held out" for word in words] if is_split(words) else None


def require_one_kind(name: str, cells: Sequence[str], lines: Sequence[int]) -> None:
    """One stray word would turn a column of quantities into as many categories."""
    labels = set(cells)
    words = {label for label in labels if not IS_A_NUMBER.fullmatch(label)}
    if words and sum(map(bool, map(_IS_A_FRACTION.fullmatch, labels))) > 4 * len(words):
        line, word = next(pair for pair in zip(lines, cells, strict=True) if pair[1] in words)
        raise InputError(f"line {line}: {name} is {word!r}, and elsewhere a number")
