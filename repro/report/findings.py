"""What a game's reporter makes of one study's records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from repro.records.record import Record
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


@dataclass(frozen=True)
class Findings:
    headline: str
    notes: list[str]
    runs: pd.DataFrame
    comparisons: list[Comparison]
    tables: list[Table]
    charts: list[Chart]
    galleries: Sequence[Gallery] = ()


Reporter = Callable[[Sequence[Record]], Findings]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
