"""What paper_tables/GAME.toml says of how a game's studies are reported."""

import math
import re
import tomllib
from collections.abc import Mapping
from functools import cache

from pydantic import BaseModel, ConfigDict

from repro import locations
from repro.records.record import Value


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class _Test(_Data):
    claimed: tuple[float, float] = (0, math.inf)
    among: str = ""  # a group: words of `Paper.groups`, or COLUMN=VALUE, or with < or >


class Level(_Test):
    level: str
    over: str | None = None  # a column to divide it by


class Gap(_Test):
    """One metric less another, within each run."""

    gap: tuple[str, str]


class Difference(_Test):
    """Between two groups. A list gives a test for each, as does SETTING=* for each other value."""

    difference: str
    of: str | list[str]
    less: str | list[str]
    paired: bool = True  # by seed, and by the design's settings that neither group names


class Contrast(_Test):
    """By how much one effect exceeds another, among other runs."""

    contrast: tuple[Difference, Difference]


class Correlation(_Test):
    """Spearman's, over runs."""

    correlation: tuple[str, str]


class Share(_Test):
    """Of the converged runs, those in a group."""

    share: str
    unit: str = "seed"  # each of its values is one trial


Test = Level | Gap | Difference | Contrast | Correlation | Share


class Claim(_Data):
    number: int
    text: str
    effects: list[Test]
    study: str | None = None  # by default, the one named after the game
    cause: str = ""  # what keeps the compact profile from supporting it


class Cause(_Data):
    """What we know of why these metrics miss, under this profile and these settings."""

    metrics: list[str]
    text: str
    setup: str = ""  # how the values' setups begin
    profile: str = "compact"
    settings: dict[str, Value] = {}


class Source(_Data):
    """One paper. A game may be that of several."""

    order: int
    name: str
    authors: str
    title: str
    read: str = ""  # how much of it we have seen
    ran: str
    ours: str  # with {settings}
    studies: list[str]  # the main one first
    claims: list[int] = []  # by default, all the game's
    tables: list[str] = []

    @property
    def citation(self) -> str:
        return f"{self.authors}, {self.title}."


class Success(_Data):
    metric: str
    verb: str
    at_least: float | None = None
    over: str | None = None  # a setting
    luck: str = ""  # a metric that it must pass too, where a run has it

    def is_met(self, metrics: Mapping[str, float | None], settings: Mapping[str, Value]) -> bool:
        value = metrics.get(self.metric) or 0
        if (luck := metrics.get(self.luck)) is not None and value <= luck:
            return False
        return value > float(settings[self.over]) if self.over else value >= (self.at_least or 0)


class Main(_Data):
    metric: str
    label: str | None = None
    range: tuple[float, float] | None = None


class Layout(_Data):
    """What to show, for a study of this name that keeps to these axes and settings."""

    show: list[str]
    study: str | None = None
    axes: list[str] | None = None
    must_vary: list[str] = []
    settings: dict[str, Value] = {}
    cells: int = 0  # in the whole design
    notes: list[str] = []


class Paper(_Data):
    """The defaults are those of a game with no paper."""

    sources: list[Source] = []
    trains: bool = True
    design: list[str] = []  # settings that runs.csv always has
    derived: str | None = None  # names the code that adds columns to it
    success: Success | None = None
    main: Main | None = None  # by default, the first metric
    summary: list[str] | None = None  # the other metrics there; by default, all
    effects: list[str] | None = None
    correlations: dict[str, tuple[str, str]] = {}
    groups: dict[str, dict[str, str]] = {}
    left_out: str = ""  # a group that the paper's values and claims leave out, unless they name it
    theirs: dict[str, dict[str, list[Value]]] = {}  # for each table, the settings behind it
    titles: dict[str, str] = {}  # of the tables in GAME.csv
    notes: list[str] = []
    layouts: list[Layout] = [Layout(show=["summary", "effects", "curves", "cross-play", "lexicon"])]
    claims: list[Claim] = []
    explained: dict[str, Value] = {}  # settings without which the claims' causes do not apply
    causes: list[Cause] = []
    words: dict[str, str] = {}  # for groups and metrics, as a reader should see them

    def spelled(self, notation: str) -> str:
        """
        >>> Paper(words={"+A": "adversaries", "ce": "c.e."}).spelled("+A ce>0.5 n=max")
        'adversaries, c.e. over 0.5 and n at its largest'
        """
        *others, last = map(self._spelled, notation.split())
        return f"{', '.join(others)} and {last}" if others else last

    def _spelled(self, word: str) -> str:
        if word in self.words or not (rule := re.fullmatch(r"(\w+)([=<>])(.*)", word)):
            return self.words.get(word, word)
        name, sign, value = rule.groups()
        how = {"=": "=", "<": "under", ">": "over"}[sign] + f" {value}"
        return f"{self.words.get(name, name)} {'at its largest' if value == 'max' else how}"


def paper_of(game: str) -> Paper:
    return papers().get(game, Paper())


@cache
def papers() -> dict[str, Paper]:
    paths = locations.bundled("paper_tables").glob("*.toml")
    return {p.stem: Paper.model_validate(tomllib.loads(p.read_text("utf-8"))) for p in paths}
