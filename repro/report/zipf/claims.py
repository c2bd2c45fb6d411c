"""The claims of the two papers. The second needs no training, and is in untrained.py."""

import math

import pandas as pd

from repro.report.claims import POSITIVE, Claim, Part
from repro.report.runs import converged_values, convergence
from repro.report.statistics import difference, mean
from repro.report.zipf.references import Channel

NEAR_THE_CAP, NEAR_OPTIMAL = (0.9, math.inf), (-math.inf, 2)
_LATE, _EARLY = (0.5, math.inf), (-math.inf, 0.5)


def trained_claims(runs: pd.DataFrame, channel: Channel) -> list[Claim]:
    def of(agents: str) -> pd.DataFrame:
        return runs[runs["agents"] == agents]

    def gap(first: str, second: str, agents: str) -> Part:
        found = mean(converged_values(of(agents), first) - converged_values(of(agents), second))
        return Part(f"{first} less {second}, among {agents}", found, POSITIVE)

    def l_token_over(what: str, size: float, agents: str, claimed: tuple[float, float]) -> Part:
        found = mean(converged_values(of(agents), "l_token") / size)
        return Part(f"l_token over {what}, among {agents}", found, claimed)

    def longer(first: str, second: str) -> Part:
        found = difference(*(mean(converged_values(of(a), "l_token")) for a in (first, second)))
        return Part(f"l_token: {first} less {second}", found, POSITIVE)

    def position(agents: str, claimed: tuple[float, float]) -> Part:
        found = mean(converged_values(of(agents), "informative_position"))
        return Part(f"informative_position, among {agents}", found, claimed)

    optimal = channel.estimate("optimal", "l_token").value or math.nan
    success = difference(convergence(of("standard")), convergence(of("penalty")))
    return [
        Claim(
            1,
            "Standard codes sit near max_len, and frequent inputs get longer messages.",
            [
                l_token_over("max_len", channel.max_len, "standard", NEAR_THE_CAP),
                gap("l_token", "l_type", "standard"),
            ],
        ),
        Claim(
            3,
            "Untrained Listeners separate emergent codes best.",
            [
                gap("distance", f"distance_{k}", "standard")
                for k in ("monkey", "optimal", "natural")
            ],
        ),
        Claim(
            4,
            "A length penalty restores Zipf's law, and lowers the success rate.",
            [
                gap("l_type", "l_token", "penalty"),
                Part("success: standard less penalty", success, POSITIVE),
            ],
        ),
        Claim(
            5,
            "Emergent codes repeat symbols more than their controls.",
            [
                gap("repetition", "control_repetition", "standard"),
                gap("control_bigram_entropy", "bigram_entropy", "standard"),
            ],
        ),
        Claim(
            6,
            "LazImpa codes are near optimal.",
            [
                l_token_over("optimal coding's", optimal, "lazimpa", NEAR_OPTIMAL),
                gap("l_type", "l_token", "lazimpa"),
            ],
        ),
        Claim(
            7,
            "Lazy alone behaves like standard; impatient alone shortens part of the way.",
            [
                l_token_over("max_len", channel.max_len, "lazy", NEAR_THE_CAP),
                longer("standard", "impatient"),
                longer("impatient", "lazimpa"),
            ],
        ),
        Claim(
            8,
            "Informative symbols come last for a standard Listener and first for an impatient one.",
            [position("standard", _LATE), position("impatient", _EARLY)],
        ),
    ]
