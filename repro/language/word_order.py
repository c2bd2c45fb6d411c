"""Miniature languages that describe paths, and what becomes of their word order.

A path has segments, each of 1 to 3 steps in a direction. Its *words* are a marker, a direction and
a number for each segment. A *pattern* lists the places, among those, of an utterance's symbols.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from repro.language.corpus import Integers
from repro.language.information import entropy

_DIRECTIONS, _MOST_STEPS, MOST_SEGMENTS = ("up", "down", "left", "right"), 3, 5
_STEP, _DIRECTION, _NUMBER, _MARKER = 1, 5, 9, 12  # each kind's first symbol
SYMBOLS = [
    "",
    *(name.upper() for name in _DIRECTIONS),
    *_DIRECTIONS,
    *(str(steps + 1) for steps in range(_MOST_STEPS)),
    *(f"M{place + 1}" for place in range(MOST_SEGMENTS)),
]

Language = Literal[
    "forward", "backward", "shuffled-1", "shuffled-2", "shuffled-3", "free",
    "local", "long-distance", "control-1", "control-2", "control-3",
]  # fmt: skip
FIXED_ORDERS = {
    "forward": "12345",
    "backward": "54321",
    "shuffled-1": "14325",
    "shuffled-2": "23541",
    "shuffled-3": "41253",
}

Pattern = tuple[int, ...]


def has_dependencies(language: str) -> bool:
    """Then a path has three segments, and each word has its own marker."""
    return language not in FIXED_ORDERS and language != "free"


class Grammar(NamedTuple):
    """Rows are padded with end marks, or with the place of one."""

    steps: Integers  # [paths, length]
    words: Integers  # [paths, 3 * most + 1]
    segments: Integers  # [paths]
    patterns: Integers  # [most + 1, count, length] for each number of segments, equally likely


@cache
def grammar(language: str, markers: bool, most: int) -> Grammar:
    counts = [3] if has_dependencies(language) else list(range(1, most + 1))
    paths, most = [path for count in counts for path in _paths(count)], counts[-1]
    steps = [[_STEP + way for way, number in path for _ in range(number + 1)] for path in paths]
    words = [
        [s for i, (way, n) in enumerate(path) for s in (_MARKER + i, _DIRECTION + way, _NUMBER + n)]
        for path in paths
    ]
    each = {count: patterns_of(language, markers, count) for count in counts}
    size, length = len(each[most]), 1 + max(len(each[most][0]), _MOST_STEPS * most)
    patterns = np.full((most + 1, size, length), 3 * most)
    for count, own in each.items():
        patterns[count, :, : len(own[0])] = own * (size // len(own))
    segments = np.array([*map(len, paths)])
    return Grammar(_padded(steps, length), _padded(words, 3 * most + 1), segments, patterns)


def patterns_of(language: str, markers: bool, segments: int) -> list[Pattern]:
    if has_dependencies(language):
        return [
            tuple(place for segment, half in order for place in (3 * segment, 3 * segment + half))
            for order in _orders_of_halves(language)
        ]
    fixed = [int(n) - 1 for n in FIXED_ORDERS.get(language, "") if int(n) <= segments]
    orders = [fixed] if fixed else itertools.permutations(range(segments))
    parts = range(0 if markers or language == "free" else 1, 3)
    return [tuple(3 * segment + part for segment in order for part in parts) for order in orders]


def measures(utterances: Sequence[Sequence[int]], words: Integers, language: str) -> dict[str, Any]:
    """Of utterances for paths of full length, whose `words` are given."""
    segments, is_halved = words.shape[1] // 3, has_dependencies(language)
    orders = [tuple(s - _MARKER for s in said if s >= _MARKER) for said in utterances]
    # Wrong words do not leave an utterance out, as some orders have more of them than others.
    whole = sorted([*range(segments)] * (1 + is_halved))
    marked = Counter(order for order in orders if sorted(order) == whole)
    pairs = zip(utterances, words.tolist(), strict=True)
    parsed = sum(_parses(list(said), own, is_halved) for said, own in pairs)
    by_first_mention = Counter(tuple(dict.fromkeys(order)) for order in marked.elements())
    total = marked.total() or math.nan
    shares = [by_first_mention[order] / total for order in itertools.permutations(range(segments))]
    split = sum(count for order, count in marked.items() if order[::2] != order[1::2])
    return {
        "order_entropy": math.log(2) * entropy(np.array([*marked.values()])) if marked else None,
        "forward_share": shares[0],
        "markers_per_phrase": np.mean([*map(len, orders)]) / len(whole),
        "length": np.mean([*map(len, utterances)]),
        "split_share": split / total if is_halved else None,
        "unparsed_share": 1 - parsed / len(utterances),
        "order_shares": shares,
    }


def _parses(said: list[int], words: list[int], is_halved: bool) -> bool:
    """Whether it has each phrase once, in any order, with the right marker or none."""
    phrases = [(i // 3, words[i + 1 : i + 3]) for i in range(0, len(words) - 1, 3)]
    left = [(s, [word]) for s, both in phrases for word in both] if is_halved else phrases
    size, unmarked = len(left[0][1]), []
    while said:
        if said[0] < _MARKER:
            unmarked.append(said[:size])
        elif (unit := (said.pop(0) - _MARKER, said[:size])) in left:
            left.remove(unit)
        else:
            return False
        del said[:size]
    return sorted(unmarked) == sorted(own for _, own in left)


def _paths(segments: int) -> list[tuple[tuple[int, int], ...]]:
    ways = itertools.product(range(len(_DIRECTIONS)), repeat=segments)
    turning = [own for own in ways if all(a != b for a, b in itertools.pairwise(own))]
    numbers = list(itertools.product(range(_MOST_STEPS), repeat=segments))
    return [tuple(zip(*pair, strict=True)) for pair in itertools.product(turning, numbers)]


def _orders_of_halves(language: str) -> list[tuple[tuple[int, int], ...]]:
    local, split = [], []
    for order in itertools.permutations(itertools.product(range(3), (1, 2))):
        places = ([i for i, (own, _) in enumerate(order) if own == s] for s in range(3))
        gaps = sorted(second - first for first, second in places)
        local += [order] * (gaps == [1, 1, 1])
        split += [order] * (gaps == [1, 1, 3])
    if not language.startswith("control"):
        return local + split * (language == "long-distance")
    rng = np.random.default_rng(int(language[-1]))
    return [
        kind[i] for kind in (local, split) for i in rng.permutation(len(kind))[: len(local) // 2]
    ]


def _padded(rows: list[list[int]], length: int) -> Integers:
    return np.array([row + [0] * (length - len(row)) for row in rows])
