"""What a report says of one study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from repro.report.tables import Table
from repro.report.verdicts import Comparison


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


Item = Table | Chart | Gallery | Comparison | Note | Headline


@dataclass(frozen=True)
class Findings:
    headline: str
    notes: list[str]
    runs: pd.DataFrame
    comparisons: list[Comparison]
    tables: list[Table]
    charts: list[Chart]
    galleries: Sequence[Gallery] = ()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
