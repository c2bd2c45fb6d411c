"""Our values against a paper's."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import pandas as pd

from repro.report.statistics import Estimate
from repro.report.tables import Table

JUDGED_PROFILES = ("paper", "compact")

Verdict = Literal["match", "differs", "inconclusive", "not judged"]
ClaimVerdict = Literal["not judged", "contradicted", "inconclusive", "supported"]

_ROUNDING = 1e-9  # so that 0.7 is within 0.1 of 0.8, as it is in decimal


class Comparison(NamedTuple):
    table: str
    row: int
    setup: str
    metric: str
    reported: float
    ours: Estimate
    verdict: Verdict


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


def of_all_parts(verdicts: Sequence[ClaimVerdict]) -> ClaimVerdict:
    """A claim is as good as its worst part."""
    return min(verdicts, key=get_args(ClaimVerdict).index)


def comparison_table(
    name: str, title: str, comparisons: Sequence[Comparison], source: str = "paper"
) -> Table:
    has_p = any(c.ours.p is not None for c in comparisons)
    rows = [
        (c.setup, c.metric, c.reported, *c.ours[1 : 4 + has_p], c.ours.n, c.verdict)
        for c in comparisons
    ]
    columns = ["setup", "metric", source, "ours", "low", "high", *["p"] * has_p, "n", "verdict"]
    return Table(name, title, pd.DataFrame(rows, columns=columns))


def tally(comparisons: Sequence[Comparison], profile: str, whose: str = "the paper's") -> str:
    if profile not in JUDGED_PROFILES:
        return f"The {profile} profile is not judged against the paper."
    count = Counter(comparison.verdict for comparison in comparisons)
    judged = len(comparisons) - count["not judged"]
    return (
        f"{count['match']} of {whose} {judged} values match "
        f"(differing: {count['differs']}; inconclusive: {count['inconclusive']})."
    )
