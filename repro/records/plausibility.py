"""What no real run's record could say."""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from repro.records.record import Record

_SLACK = 1e-3  # sums of float32 round

# By the metric's name. A word is a setting.
_RANGES: dict[str, dict[str, tuple[float, float | str]]] = {
    "signaling": {
        r"(\w+_)?ce|ce_luck|accuracy|scrambling\w*|probe_.*|p_shorter|p_longer": (0, 1),
        "abstractness": (0, 2),
        r"mfc\w*": (-1, 1),
        "length|l_type|l_token": (1, "max_len"),
    },
    "zipf": {
        r"\w*accuracy|rho_inf|informative_position|p_shorter|p_longer": (0, 1),
        "l_type|l_token": (1, "max_len"),
        "l_eff": (0, "max_len"),
        r"distance\w*": (0, math.inf),
    },
}


def impossibilities(record: "Record") -> Iterator[str]:
    outcome, reported = record.outcome, record.outcome.reported_epoch
    for axis in set(record.axes) - record.settings.keys():
        yield f"its axis {axis} is no setting"
    for name, value in outcome.metrics.items():
        history = outcome.epochs.get(name, [])
        yield from _out_of_range(record, name, [value, *history])
    for name, history in outcome.epochs.items():
        if reported is not None and not 1 <= reported <= len(history):
            yield f"it has no epoch {reported}"
        elif (
            reported
            and record.game in _RANGES
            and outcome.metrics.get(name) != history[reported - 1]
        ):
            yield f"its {name} is not that of epoch {reported}"
    if lexicon := outcome.lexicon:
        sizes = [*map(len, lexicon.attributes.values())]
        for meaning in {tuple(meaning) for meaning, _, _ in lexicon.entries}:
            if len(meaning) != len(sizes) or not all(
                map(range.__contains__, map(range, sizes), meaning)
            ):
                yield f"its lexicon has no meaning {list(meaning)}"
        if min((count for _, _, count in lexicon.entries), default=0) < 1:
            yield "its lexicon has a count under 1"


def _out_of_range(record: "Record", name: str, values: list[float | None]) -> Iterator[str]:
    for pattern, (low, top) in _RANGES.get(record.game, {}).items():
        if re.fullmatch(pattern, name, re.DOTALL):
            high = float(record.settings.get(top, math.inf)) if isinstance(top, str) else top
            for value in values:
                if value is not None and not low - _SLACK <= value <= high + _SLACK:
                    yield f"its {name} is {value:g}, outside {low:g} to {high:g}"
