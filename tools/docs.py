"""Fills the docs' tables: settings from their fields, and results from the committed records.

A page asks for one between `<!-- NAME ARGUMENTS -->` and `<!-- end -->`. `make docs` runs this.
"""

import re
from collections.abc import Iterator
from fnmatch import translate
from functools import cache
from pathlib import Path

import matplotlib
import pandas as pd

from repro.records.store import Store, stores_in
from repro.report import overview
from repro.report.build import section_of
from repro.report.findings import Section
from repro.report.panels import STYLE
from repro.report.registry import results_of
from repro.report.runs import only_converged
from repro.report.tables import Table
from tools.settings_tables import settings_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"<!-- (\w+)([^>]*) -->\n.*?<!-- end -->", re.DOTALL)

_FIGURES = {"signaling": "ours-against-paper", "zipf": "length-by-rank"}


def filled(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        return f"<!-- {found[1]}{found[2]} -->\n{_text(found[1], *found[2].split())}<!-- end -->"

    return BLOCK.sub(block, page)


def _text(kind: str, *words: str) -> str:
    match kind, words:
        case "settings", (game, *names):
            return settings_table(game, names)
        case "table", (folder, name, *shown):
            (table,) = (own for own in _section(folder).findings.tables if own.name == name)
            return _narrowed(table, shown).pipes()
        case "beside", (folder, other, *metrics):
            return _beside(folder, other, metrics).pipes()
        case "overview", ():
            return overview.overview_table(_accounts()).pipes()
        case "committed", ():
            rows = [(s.study, s.source, s.findings.headline) for s in _compact()]
            return Table("", "", pd.DataFrame(rows, columns=["study", "runs", "outcome"])).pipes()
        case "claims", ():
            return "\n".join(
                f"### {a.source.name}\n\n{a.claims_table().pipes()}" for a in _accounts()
            )
        case "misses", ():
            return "\n".join(_misses())
    raise ValueError(f"the docs ask for {kind} {words}, which is no kind of table")


def _narrowed(table: Table, shown: list[str]) -> Table:
    """`shown` has columns, or COLUMN=A,B* for rows."""
    frame = table.shown
    for name, _, values in (word.partition("=") for word in shown if "=" in word):
        frame = frame[frame[name].str.fullmatch("|".join(map(translate, values.split(","))))]
    return Table("", "", frame[[word for word in shown if "=" not in word] or frame.columns])


def _beside(folder: str, other: str, metrics: list[str]) -> Table:
    """Means over one study's cells, beside those of each seed of another over the same cells."""
    own, theirs = (results_of(Store(ROOT / "results" / name).records()) for name in (folder, other))
    runs = only_converged(own.runs)
    alike = only_converged(theirs.runs).merge(runs[theirs.axes].drop_duplicates())
    whole = alike.groupby("seed").filter(lambda seed: len(seed) == len(runs))
    by_seed = whole.groupby("seed")[metrics].mean()
    columns = {
        f"{own.profile} profile": runs[metrics].mean(),
        f"{theirs.profile} profile": by_seed.mean(),
        "its lowest seed": by_seed.min(),
        "its highest": by_seed.max(),
    }
    return Table("", "", pd.DataFrame(columns).rename_axis("metric").reset_index())


def _misses() -> Iterator[str]:
    for account in _accounts():
        for cause, values in account.misses.items():
            yield f"**{len(values)} of {account.source.name}.** {cause}\n"
            yield overview.misses_table(values).pipes()


@cache
@matplotlib.rc_context(STYLE)
def _section(folder: str) -> Section:
    return section_of(Path(folder).name, [Store(ROOT / "results" / folder)])


def _compact() -> list[Section]:
    names = (store.folder.name for store in stores_in(ROOT / "results/compact"))
    return sorted((_section(f"compact/{name}") for name in names), key=overview.place_of)


def _accounts() -> list[overview.Account]:
    return overview.accounts_of(_compact())


@matplotlib.rc_context(STYLE)
def main() -> None:
    for page in PAGES:
        page.write_text(filled(page.read_text()))
    for study, name in _FIGURES.items():
        (chart,) = (own for own in _section(f"compact/{study}").findings.charts if own.name == name)
        chart.figure.savefig(ROOT / f"docs/{name}.png", dpi=100)


if __name__ == "__main__":
    main()
