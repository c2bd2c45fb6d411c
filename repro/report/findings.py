"""What a report says of one study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from repro.records.record import Value
from repro.report.tables import Table
from repro.report.verdicts import Claim, Comparison


class Chart(NamedTuple):
    name: str
    caption: str
    figure: Figure


class Card(NamedTuple):
    png: bytes
    title: str
    lines: list[str]


class Gallery(NamedTuple):
    title: str
    caption: str
    cards: list[Card]


class Note(NamedTuple):
    text: str


class Headline(NamedTuple):
    text: str
    leads: bool = False  # it goes before the count of runs


Item = Table | Chart | Gallery | Claim | Comparison | Note | Headline


@dataclass(frozen=True)
class Findings:
    headline: str
    notes: list[str]
    runs: pd.DataFrame
    claims: list[Claim]
    comparisons: list[Comparison]
    tables: list[Table]
    charts: list[Chart]
    galleries: Sequence[Gallery] = ()


@dataclass(frozen=True)
class Section:
    study: str
    game: str
    profile: str
    source: str  # what stands behind every table
    hardware: list[str]
    settings: dict[str, list[Value]]  # the values that each takes, in order
    findings: Findings
    history: pd.DataFrame | None  # if any run has scores by epoch


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
