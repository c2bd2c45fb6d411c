"""A paper's claims, each as effects with intervals. docs/results.md gives the method."""

from collections.abc import Iterator, Sequence
from itertools import product

import pandas as pd

from repro.report import statistics
from repro.report.findings import Headline, Item
from repro.report.paper import Contrast, Correlation, Difference, Gap, Level, Share, Test
from repro.report.results import Results, select
from repro.report.runs import converged_values, mean_over, only_converged
from repro.report.statistics import Estimate
from repro.report.tables import Table
from repro.report.verdicts import JUDGED_PROFILES, Claim, Part


def papers_claims(results: Results) -> Iterator[Item]:
    claims = claims_of(results)
    yield from claims
    yield from claim_tables(claims)
    if results.profile in JUDGED_PROFILES:
        supported = sum(claim.verdict == "supported" for claim in claims)
        yield Headline(f"Claims supported: {supported} of the {len(claims)} that it tests.")


def claims_of(results: Results) -> list[Claim]:
    is_explained = results.paper.explained.items() <= results.records[0].settings.items()
    return [
        Claim(
            own.number,
            own.text,
            [
                Part(effect, found, test.claimed, results.profile)
                for test in own.effects
                for effect, found in _effects(results, test)
            ],
            own.cause if results.profile == "compact" and is_explained else "",
        )
        for own in results.paper.claims
        if (own.study or results.records[0].game) == results.study
    ]


def claim_tables(claims: Sequence[Claim]) -> list[Table]:
    verdicts, effects = [], []
    for claim in claims:
        supported = sum(part.verdict == "supported" for part in claim.parts)
        held = "" if claim.verdict == "not judged" else f"{supported} of {len(claim.parts)}"
        verdicts.append((claim.number, claim.text, claim.verdict, held))
        effects += [
            (claim.number, p.effect, p.range, *p.estimate[1:4], p.estimate.n, p.verdict)
            for p in claim.parts
        ]
    about = ["claim", "statement", "verdict", "effects supported"]
    columns = ["claim", "effect", "claimed", "ours", "low", "high", "n", "verdict"]
    return [
        Table("claims", "The paper's claims", pd.DataFrame(verdicts, columns=about)),
        Table(
            "claim-effects", "The effects behind the claims", pd.DataFrame(effects, columns=columns)
        ),
    ]


def _effects(results: Results, test: Test) -> Iterator[tuple[str, Estimate]]:
    is_left_out = test.among == results.paper.left_out and test.among
    runs = select(results.runs if is_left_out else results.tabulated, results.group(test.among))
    say = results.paper.spelled
    among = f", among runs with {say(test.among)}" if test.among else ""
    match test:
        case Level(level=metric, over=None):
            yield say(metric) + among, results.estimate(runs, metric)
        case Level(level=metric, over=str(unit)):
            found = mean_over(runs, converged_values(runs, metric) / converged_values(runs, unit))
            yield f"{say(metric)} over {say(unit)}{among}", found
        case Gap(gap=(first, second)):
            found = mean_over(runs, converged_values(runs, first) - converged_values(runs, second))
            yield f"{say(first)} minus {say(second)}{among}", found
        case Correlation(correlation=(first, second)):
            pair = converged_values(runs, first), converged_values(runs, second)
            found = statistics.rank_correlation(*pair, only_converged(runs)["seed"])
            yield f"rho of {say(first)} with {say(second)}{among}", found
        case Share():
            good = only_converged(runs)
            is_in = good.index.isin(select(good, results.group(test.share)).index)
            yield (
                f"the share with {say(test.share)}{among}",
                statistics.ratio(is_in, good[test.unit]),
            )
        case Difference():
            for first, second in product(_groups(runs, test.of), _groups(runs, test.less)):
                if first != second:
                    effect = (
                        f"{say(test.difference)} with {say(first)}, minus that with {say(second)}"
                    )
                    yield effect + among, _difference(results, runs, test, first, second)
        case Contrast():
            (more,), (less,) = (_effects(results, side) for side in test.contrast)
            yield f"({more[0]}) minus ({less[0]})", statistics.difference(more[1], less[1])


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
