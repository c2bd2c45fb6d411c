"""The claims of Bernard and Mickus (2023)."""

import math

import pandas as pd

from repro.report import statistics
from repro.report.claims import POSITIVE, Claim, Part
from repro.report.runs import converged_values
from repro.report.signaling.runs import (
    DESIGN,
    estimate,
    label,
    parse_group,
    select,
    tabulated,
)

PAPERS_RATE = 1e-4

_BEST = "-F +A -C +B"  # the runs that the paper's language analysis is about
_REGIMES = "-P", "+P(autoencoder)", "+P(category)", "+P(feature)"


class _Effects:
    def __init__(self, runs: pd.DataFrame) -> None:
        self.runs = runs

    def level(self, metric: str, among: str, claimed: tuple[float, float]) -> Part:
        group = parse_group(among)
        return Part(
            f"{metric} of {label(group)}", estimate(select(self.runs, group), metric), claimed
        )

    def higher(
        self,
        metric: str,
        first: str,
        second: str,
        among: str = "",
        claimed: tuple[float, float] = POSITIVE,
    ) -> Part:
        """`first` less `second`. Means are paired by seed and by the choices neither names."""
        groups = [parse_group(first), parse_group(second)]
        sides = [select(select(self.runs, parse_group(among)), group) for group in groups]
        if metric in ("cvg", "mfc_ce_rho"):
            found = statistics.difference(*(estimate(side, metric) for side in sides))
        else:
            shared = ["seed", *(c for c in DESIGN if c not in groups[0] and c not in groups[1])]
            a, b = (
                side.assign(value=converged_values(side, metric)).groupby(shared)["value"].mean()
                for side in sides
            )
            found = statistics.mean(a - b)
        effect = f"{metric}: {first} less {second}" + (f", among {among}" if among else "")
        return Part(effect, found, claimed)

    def gap(self, first: str, second: str, among: str) -> Part:
        """One metric less another, within each run."""
        runs = select(self.runs, parse_group(among))
        found = statistics.mean(converged_values(runs, first) - converged_values(runs, second))
        return Part(f"{first} less {second}, among {among}", found, POSITIVE)


def _more(first: Part, second: Part) -> Part:
    """By how much one effect exceeds another, among other runs."""
    found = statistics.difference(first.estimate, second.estimate)
    return Part(f"({first.effect}) less ({second.effect})", found, POSITIVE)


def design_claims(runs: pd.DataFrame) -> list[Claim]:
    e = _Effects(tabulated(runs))
    but_autoencoder = [regime for regime in _REGIMES if "autoencoder" not in regime]
    other_regimes = [f"{r} -F" for r in _REGIMES] + [f"{r} +F" for r in _REGIMES[2:]]
    claims = {
        "+B raises c.e. more than +C or pretraining does.": [
            e.higher("ce", "-C +B", "+C -B"),
            e.higher("ce", "-P +B", "+P -B", "-F -C"),
        ],
        "+C with +B never converges.": [_Effects(runs).level("cvg", "+C +B", (-math.inf, 0.1))],
        "Freezing lowers c.e. and raises convergence.": [
            e.higher("ce", "-F", "+F", "+P"),
            e.higher("cvg", "+F", "-F", "+P"),
        ],
        "+H helps overall, but not the unfrozen +B runs.": [
            e.higher("ce", "+H", "-H"),
            e.higher("cvg", "+H", "-H"),
            e.higher("ce", "+H", "-H", "-F +B", claimed=(-math.inf, 0.01)),
            _more(e.higher("ce", "+H", "-H", "-B"), e.higher("ce", "+H", "-H", "-F +B")),
        ],
        "+A raises c.e.": [e.higher("ce", "+A", "-A", "-F +B")],
        "+A with +H and no pretraining converges less often.": [
            e.higher("cvg", "-H", "+H", f"-P {_BEST}")
        ],
        "Category pretraining gives the best c.e.": [
            e.higher("ce", "+P(category)", r, _BEST) for r in _REGIMES if "category" not in r
        ],
        "Abstractness is near 1, lowest for frozen auto-encoders, and higher with category "
        "pretraining frozen than not.": [
            e.level("abstractness", "", (0.98, 1.02)),
            *(e.higher("abstractness", r, "+P(autoencoder) +F", "+A +B") for r in other_regimes),
            e.higher("abstractness", "+F", "-F", "+P(category) +A +B"),
        ],
        "Scrambling resistance is near 0.9, and higher with feature than with auto-encoder "
        "pretraining.": [
            e.level("scrambling", _BEST, (0.85, 0.95)),
            e.higher("scrambling", "+P(feature)", "+P(autoencoder)", _BEST),
        ],
        "Shape is the least conveyed feature.": [
            e.gap(f"probe_{name}", "probe_shape", _BEST)
            for name in ("color", "size", "hpos", "vpos")
        ],
        "+H, and auto-encoder pretraining, raise the shape probe; freezing lowers it, except for "
        "auto-encoders.": [
            e.higher("probe_shape", "+H", "-H", _BEST),
            *(e.higher("probe_shape", "+P(autoencoder)", r, _BEST) for r in but_autoencoder),
            *(e.higher("probe_shape", "-F", "+F", f"{r} +A +B") for r in _REGIMES[2:]),
            e.higher("probe_shape", "+F", "-F", "+P(autoencoder) +A +B"),
        ],
        "MFC is higher with +B and lower with +A, and follows c.e. more closely in the harder "
        "setups.": [
            e.higher("mfc", "-C +B", "-B", "-F"),
            e.higher("mfc", "-A", "+A"),
            e.higher("mfc", "-A", "+A", "-F +B"),
            e.higher("mfc_ce_rho", "-B", "+B", "-F"),
            e.higher("mfc_ce_rho", "+A", "-A"),
            e.higher("mfc_ce_rho", "+A", "-A", "-F +B"),
        ],
    }
    return [Claim(number, *claim) for number, claim in enumerate(claims.items(), start=1)]


def learning_rate_claim(runs: pd.DataFrame) -> Claim:
    """No rate converges more often by over 0.1, the tolerance of a ratio."""
    papers = estimate(runs[runs["learning_rate"] == PAPERS_RATE], "cvg")
    parts = [
        Part(
            f"cvg: {PAPERS_RATE:g} less {rate:.2g}",
            statistics.difference(papers, estimate(runs[runs["learning_rate"] == rate], "cvg")),
            (-0.1, math.inf),
        )
        for rate in sorted(set(runs["learning_rate"]) - {PAPERS_RATE})
    ]
    return Claim(13, "1e-4 is the best learning rate.", parts)
