"""A paper's claims, each as effects with intervals. docs/results.md gives the method."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import pandas as pd

from repro.report import statistics
from repro.report.findings import Headline, Item
from repro.report.paper import Contrast, Correlation, Difference, Gap, Level, Share, Test
from repro.report.results import Results, select
from repro.report.runs import converged_values, mean_over, only_converged
from repro.report.statistics import Estimate
from repro.report.tables import Table
from repro.report.verdicts import JUDGED_PROFILES, ClaimVerdict, judge_claim, of_all_parts


class Part(NamedTuple):
    effect: str
    estimate: Estimate
    claimed: tuple[float, float]


class Claim(NamedTuple):
    number: int
    text: str
    parts: list[Part]


def papers_claims(results: Results) -> Iterator[Item]:
    verdicts, effects = claim_tables(claims_of(results), results.profile)
    yield from (verdicts, effects)
    if (line := results.layout.claims_line) and results.profile in JUDGED_PROFILES:
        supported = (verdicts.frame["verdict"] == "supported").sum()
        yield Headline(line.format(supported=supported, claims=len(verdicts.frame)))


def claims_of(results: Results) -> list[Claim]:
    return [
        Claim(
            own.number, own.text, [part for test in own.effects for part in _parts(results, test)]
        )
        for own in results.paper.claims
        if (own.study or results.records[0].game) == results.study
    ]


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


def _parts(results: Results, test: Test) -> Iterator[Part]:
    is_left_out = test.among == results.paper.left_out and test.among
    runs = select(results.runs if is_left_out else results.tabulated, results.group(test.among))
    among = f", among {test.among}" if test.among else ""
    match test:
        case Level(level=metric, over=None):
            yield Part(metric + among, results.estimate(runs, metric), test.claimed)
        case Level(level=metric, over=str(unit)):
            found = mean_over(runs, converged_values(runs, metric) / converged_values(runs, unit))
            yield Part(f"{metric} over {unit}{among}", found, test.claimed)
        case Gap(gap=(first, second)):
            found = mean_over(runs, converged_values(runs, first) - converged_values(runs, second))
            yield Part(f"{first} less {second}{among}", found, test.claimed)
        case Correlation(correlation=(first, second)):
            pair = converged_values(runs, first), converged_values(runs, second)
            found = statistics.rank_correlation(*pair, only_converged(runs)["seed"])
            yield Part(f"rho of {first} with {second}{among}", found, test.claimed)
        case Share():
            good = only_converged(runs)
            is_in = good.index.isin(select(good, results.group(test.share)).index)
            found = statistics.ratio(is_in, good[test.unit])
            yield Part(f"share with {test.share}{among}", found, test.claimed)
        case Difference():
            for first, second in product(_groups(runs, test.of), _groups(runs, test.less)):
                if first != second:
                    found = _difference(results, runs, test, first, second)
                    yield Part(
                        f"{test.difference}: {first} less {second}{among}", found, test.claimed
                    )
        case Contrast():
            (more,), (less,) = (_parts(results, side) for side in test.contrast)
            found = statistics.difference(more.estimate, less.estimate)
            yield Part(f"({more.effect}) less ({less.effect})", found, test.claimed)


def _groups(runs: pd.DataFrame, written: str | list[str]) -> list[str]:
    if isinstance(written, str) and written.endswith("=*"):
        return [f"{written[:-1]}{value}" for value in sorted(set(runs[written[:-2]]))]
    return [written] if isinstance(written, str) else written


def _difference(results: Results, runs: pd.DataFrame, test: Difference, *words: str) -> Estimate:
    metric, groups = test.difference, [*map(results.group, words)]
    sides = [select(runs, group) for group in groups]
    if not test.paired or metric == "cvg" or metric in results.paper.correlations:
        return statistics.difference(*(results.estimate(side, metric) for side in sides))
    shared = [
        "seed",
        *(name for name in results.paper.design if all(name not in g for g in groups)),
    ]
    first, second = (
        side.assign(value=converged_values(side, metric)).groupby(shared)["value"].mean()
        for side in sides
    )
    gaps = first - second
    return statistics.mean(gaps, gaps.index.get_level_values("seed"))


def _range(low: float, high: float) -> str:
    if math.isinf(low):
        return f"under {high:g}"
    return f"over {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"
