"""What the studies say of each paper: the part of a report to read first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from repro.report.findings import Section, counted
from repro.report.paper import Source, papers
from repro.report.tables import Table
from repro.report.verdicts import JUDGED_PROFILES, Claim, Comparison

METHOD = (
    "A claim is supported if the whole 95% interval of each of its effects lies in the claimed "
    "range, and contradicted if one lies wholly outside. A value matches if it is within a "
    "tolerance that we fixed beforehand, and differs if its whole interval is outside that. The "
    "rest are inconclusive. Intervals are over seeds."
)
_CAVEATS = {
    "compact": "These are small models, not the papers' own, and were chosen with the papers' "
    "results in view.",
    "quick": "The quick profile is only a first look, so nothing here is judged.",
}


@dataclass(frozen=True)
class Account:
    """Of one paper."""

    source: Source
    ours: str
    claims: list[Claim]
    comparisons: list[Comparison]  # those that were judged

    def count(self, verdict: str) -> int:
        return sum(claim.verdict == verdict for claim in self.claims)

    @property
    def claims_line(self) -> str:
        if self.count("not judged"):
            return "not judged"
        kinds = "supported", "inconclusive", "contradicted"
        return (
            ", ".join(f"{self.count(kind)} {kind}" for kind in kinds)
            if self.claims
            else "none tested"
        )

    def matched(self, is_trained: bool) -> str:
        own = Counter(c.verdict for c in self.comparisons if c.is_trained == is_trained)
        differing = f" ({own['differs']} differ)" * bool(own["differs"])
        return f"{own['match']} of {own.total()}{differing}" if own else "none compared"

    @property
    def misses(self) -> dict[str, list[Comparison]]:
        """By cause."""
        found: dict[str, list[Comparison]] = {}
        for comparison in self.comparisons:
            if comparison.verdict != "match":
                found.setdefault(comparison.cause, []).append(comparison)
        return found

    def claims_table(self) -> Table:
        rows = []
        for claim in self.claims:
            part = claim.deciding
            effect = f"{part.effect}: {part.found}, claimed {part.range}." if part else ""
            rows.append((f"{claim.number}. {claim.text}", claim.verdict, effect, claim.why_not))
        columns = ["claim", "verdict", "weakest effect (95% interval)", "why not"]
        return Table("claims", self.source.name, pd.DataFrame(rows, columns=columns))


def place_of(section: Section) -> float:
    """Studies go in the order of their games' papers."""
    return next((source.order for source in _sources() if section.game in source.studies), math.inf)


def accounts_of(sections: Sequence[Section]) -> list[Account]:
    return list(_accounts(sections))


def overview_table(accounts: Sequence[Account]) -> Table:
    rows = [
        (a.source.name, a.source.ran, a.ours, a.claims_line, a.matched(True), a.matched(False))
        for a in accounts
    ]
    columns = [
        "paper",
        "they ran",
        "we ran",
        "claims",
        "trained values that match",
        "untrained ones",
    ]
    return Table("overview", "The papers", pd.DataFrame(rows, columns=columns))


def caveats(sections: Sequence[Section]) -> list[str]:
    profiles = {section.profile for section in sections}
    modified = [s.study for s in sections if s.profile.endswith("-modified")]
    changed = f"Settings were changed in {', '.join(modified)}, so that is not judged."
    return [text for name, text in _CAVEATS.items() if name in profiles] + [changed] * bool(
        modified
    )


def misses_table(comparisons: Sequence[Comparison]) -> Table:
    rows = [
        (c.place, c.setup, c.metric, c.reported, c.tolerance, c.ours.with_interval(), c.verdict)
        for c in comparisons
    ]
    columns = [
        "table",
        "setup",
        "metric",
        "reported",
        "tolerance",
        "ours (95% interval)",
        "verdict",
    ]
    return Table("misses", "", pd.DataFrame(rows, columns=columns))


def _sources() -> list[Source]:
    every = (source for paper in papers().values() for source in paper.sources)
    return sorted(every, key=lambda source: source.order)


def _accounts(sections: Sequence[Section]) -> Iterator[Account]:
    for source in _sources():
        own = [s for name in source.studies for s in sections if s.study == name]
        own = [s for s in own if s.findings.claims or s.findings.comparisons]
        if not own:
            continue
        claims = [
            c for s in own for c in s.findings.claims if c.number in (source.claims or [c.number])
        ]
        values: dict[tuple[str, int, str], Comparison] = {}
        for c in (c for section in own for c in section.findings.comparisons):
            if c.verdict != "not judged" and c.table in (source.tables or [c.table]):
                values.setdefault((c.table, c.row, c.metric), c)  # two studies may give one
        ordered = sorted(claims, key=lambda claim: claim.number)
        yield Account(source, _what_ran(source, own[0]), ordered, [*values.values()])


def _what_ran(source: Source, section: Section) -> str:
    def span(values: Sequence[object]) -> str:
        distinct = [f"{x:,}" if type(x) is int else str(x) for x in values]
        return " or ".join(distinct) if len(distinct) < 3 else f"{distinct[0]} to {distinct[-1]}"

    runs, spans = section.findings.runs, {n: span(x) for n, x in section.settings.items()}
    sizes = f"{counted(len(runs), 'run')}, up to {counted(runs['seed'].nunique(), 'seed')}"
    try:
        described = f"{sizes}; {source.ours.format_map(spans)}"
    except KeyError:  # only a side study is here
        described = f"{sizes} of {section.study}"
    return described + f" ({section.profile} profile)" * (section.profile not in JUDGED_PROFILES)
