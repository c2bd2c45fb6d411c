"""Our values against a paper's."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import pandas as pd

from repro.report.statistics import Estimate
from repro.report.tables import Table

JUDGED_PROFILES = ("paper", "compact")

Verdict = Literal["match", "differs", "inconclusive", "not judged"]
ClaimVerdict = Literal["not judged", "contradicted", "inconclusive", "supported"]

_MARKS = {"inconclusive": " ?", "differs": " !"}
_ROUNDING = 1e-9  # so that 0.7 is within 0.1 of 0.8, as it is in decimal


class Comparison(NamedTuple):
    table: str
    row: int
    setup: str
    metric: str
    reported: float
    ours: Estimate
    verdict: Verdict
    tolerance: float
    is_trained: bool = True
    notation: str = ""  # the setup as the paper writes it
    cause: str = ""  # of a miss

    @property
    def place(self) -> str:
        return f"Table {self.table}" if self.table.isdecimal() else self.table


class Part(NamedTuple):
    effect: str
    estimate: Estimate
    claimed: tuple[float, float]
    profile: str

    @property
    def verdict(self) -> ClaimVerdict:
        return judge_claim(self.estimate, self.claimed, self.profile)

    @property
    def found(self) -> str:
        undefined = self.estimate.n and self.estimate.value is None
        return "undefined" if undefined else self.estimate.with_interval()

    @property
    def range(self) -> str:
        low, high = self.claimed
        if math.isinf(low):
            return f"under {high:g}"
        return f"over {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"

    @property
    def margin(self) -> float:
        """How far inside the claimed range it is, in widths of its interval."""
        value, low, high = self.estimate[1:4]
        if value is None or low is None or high is None:
            return -math.inf
        return min(value - self.claimed[0], self.claimed[1] - value) / max(high - low, _ROUNDING)


class Claim(NamedTuple):
    number: int
    text: str
    parts: list[Part]
    cause: str = ""  # why these runs may fail to support it

    @property
    def deciding(self) -> Part | None:
        """A claim is as good as its weakest part."""
        ranks = get_args(ClaimVerdict)
        return min(self.parts, key=lambda p: (ranks.index(p.verdict), p.margin), default=None)

    @property
    def verdict(self) -> ClaimVerdict:
        return self.deciding.verdict if self.deciding else "inconclusive"

    @property
    def why_not(self) -> str:
        if self.verdict in ("supported", "not judged"):
            return ""
        if not self.deciding:
            return "It was not tested."
        found, (low, high) = self.deciding.estimate, self.deciding.claimed
        if found.value is None:
            reason = "No runs here can test it."
        elif found.low is None:
            reason = "The seeds are too few, or too alike, for an interval."
        elif low < found.value < high:
            reason = "The estimate is in the claimed range, and its interval is not."
        else:
            reason = "The estimate is outside the claimed range." + " The cause is not known." * (
                not self.cause
            )
        return f"{reason} {self.cause}".strip()


def judge(ours: Estimate, reported: float, tolerance: float, profile: str) -> Verdict:
    if profile not in JUDGED_PROFILES:
        return "not judged"
    lowest, highest = reported - tolerance - _ROUNDING, reported + tolerance + _ROUNDING
    if ours.value is not None and lowest <= ours.value <= highest:
        return "match"
    if ours.low is not None and ours.high is not None:
        return "differs" if ours.high < lowest or ours.low > highest else "inconclusive"
    return "inconclusive"


def judge_claim(effect: Estimate, claimed: tuple[float, float], profile: str) -> ClaimVerdict:
    """By where the whole interval lies: inside the claimed range, outside it, or across."""
    if profile not in JUDGED_PROFILES:
        return "not judged"
    if effect.low is None or effect.high is None:
        return "inconclusive"
    if claimed[0] < effect.low and effect.high < claimed[1]:
        return "supported"
    return "contradicted" if effect.high < claimed[0] or effect.low > claimed[1] else "inconclusive"


def comparison_table(
    name: str, title: str, comparisons: Sequence[Comparison], source: str = "paper"
) -> Table:
    has_p = any(c.ours.p is not None for c in comparisons)
    rows = [
        (c.setup, c.metric, c.reported, *c.ours[1 : 4 + has_p], c.ours.n, c.verdict)
        for c in comparisons
    ]
    columns = ["setup", "metric", source, "ours", "low", "high", *["p"] * has_p, "n", "verdict"]
    frame, metrics = (
        pd.DataFrame(rows, columns=columns),
        dict.fromkeys(c.metric for c in comparisons),
    )
    lines = list(dict.fromkeys((c.row, c.setup) for c in comparisons))
    if 2 * len(comparisons) <= len(lines) * len(metrics):  # as a grid, it would be mostly empty
        return Table(name, title, frame)
    # As papers lay them out: a row for each setup, and a column for each metric.
    cells: list[dict[str, object]] = [{"setup": setup} for _, setup in lines]
    verdicts = {}
    for c in comparisons:
        line, ours = lines.index((c.row, c.setup)), f"{c.metric}, ours"
        value = "" if c.ours.value is None else f"{c.ours.value:.3f}"
        cells[line] |= {
            f"{c.metric}, {source}": c.reported,
            ours: value + _MARKS.get(c.verdict, ""),
        }
        verdicts[line, ours] = c.verdict
    note = "? is inconclusive, and ! differs" * any(c.verdict in _MARKS for c in comparisons)
    return Table(name, title, frame, pd.DataFrame(cells), verdicts, note)


def tally(comparisons: Sequence[Comparison], profile: str, whose: str = "the paper's") -> str:
    if profile not in JUDGED_PROFILES:
        return f"The {profile} profile is not judged against the paper."
    count = Counter(comparison.verdict for comparison in comparisons)
    judged = len(comparisons) - count["not judged"]
    untrained = sum(not c.is_trained for c in comparisons if c.verdict != "not judged")
    caveat = f" {'All' if untrained == judged else untrained} of them need no training." * bool(
        untrained
    )
    return (
        f"{count['match']} of {whose} {judged} values match "
        f"(differing: {count['differs']}; inconclusive: {count['inconclusive']}).{caveat}"
    )
