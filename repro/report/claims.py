"""A paper's claims, each as effects with intervals. docs/results.md gives the method."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from repro.report.statistics import Estimate
from repro.report.tables import Table
from repro.report.verdicts import ClaimVerdict, judge_claim, of_all_parts

POSITIVE = (0, math.inf)


class Part(NamedTuple):
    effect: str
    estimate: Estimate
    claimed: tuple[float, float]


class Claim(NamedTuple):
    number: int
    text: str
    parts: list[Part]


def claim_tables(claims: Sequence[Claim], profile: str) -> list[Table]:
    verdicts, effects = [], []
    for number, text, parts in claims:
        judged: list[ClaimVerdict] = [judge_claim(p.estimate, p.claimed, profile) for p in parts]
        held = "" if "not judged" in judged else f"{judged.count('supported')} of {len(parts)}"
        verdicts.append((number, text, of_all_parts(judged or ["inconclusive"]), held))
        effects += [
            (number, p.effect, _range(*p.claimed), *p.estimate[1:4], p.estimate.n, verdict)
            for p, verdict in zip(parts, judged, strict=True)
        ]
    about = ["claim", "statement", "verdict", "effects supported"]
    columns = ["claim", "effect", "claimed", "ours", "low", "high", "n", "verdict"]
    return [
        Table("claims", "The paper's claims", pd.DataFrame(verdicts, columns=about)),
        Table(
            "claim-effects", "The effects behind the claims", pd.DataFrame(effects, columns=columns)
        ),
    ]


def _range(low: float, high: float) -> str:
    if math.isinf(low):
        return f"under {high:g}"
    return f"over {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"
