"""Writes an output folder from the records in one."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import pandas as pd

from repro.errors import InputError
from repro.files import atomic_write, write_text
from repro.language.colour.survey import read_survey
from repro.records.lengths import current
from repro.records.record import NO_PROFILE, Record
from repro.records.roster import varies_epochs
from repro.records.store import Store, difference, require_one_profile, stores_in
from repro.report import overview
from repro.report.earlier import with_todays_measures
from repro.report.findings import Chart, Section, counted
from repro.report.history import history_of, scores_by_epoch
from repro.report.pages import render_page
from repro.report.panels import STYLE
from repro.report.registry import findings_of
from repro.report.results import Survey
from repro.spreadsheet import csv_of

_COMPARISON_COLUMNS = ["table", "row", "metric", "reported", "ours", "low", "high", "n", "verdict"]
# Without dates, the same records give the same files.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
# Every name that a report may write. A user's own files beside them are left alone.
_OWN_FILE = re.compile(
    r"comparison\.csv"
    r"|tables/(table-(\d|text)|summary|effects|claims|claim-effects|permutation-tests|conventions|symbols"
    r"|messages|pooled-test|speakers|listeners|lazimpa-1|anti-efficient-a1"
    r"|languages|compo-[a-z]+(-2)?)\.(md|tex|csv)"
    r"|figures/(ours-against-paper|learning-curves|figure-2|symbols|length-by-rank|training"
    r"|informative|distances|cross-play|unigrams|bigrams|plane|need|channels|chip-maps"
    r"|lineages|orders|generalisation|transmission)\.(png|pdf|svg|txt)"
)


@matplotlib.rc_context(STYLE)
def write_report(folders: Sequence[Path], out: Path, wcs: Path | None = None) -> list[Section]:
    survey = read_survey(wcs) if wcs else None
    studies: dict[str, list[Store]] = {}
    for folder in folders:
        if not (stores := stores_in(folder)):
            raise InputError(f"there are no records in {folder}/records, or in {folder}/*/records")
        for store in stores:
            studies.setdefault(store.folder.resolve().name, []).append(store)
    sections = [section_of(*study, survey) for study in sorted(studies.items())]
    sections.sort(key=overview.place_of)
    require_one_profile({section.study: section.profile for section in sections})
    pictures = {
        section.study: _write_study(section, folder_of(section.study, out)) for section in sections
    }
    accounts = overview.accounts_of(sections)
    html = render_page(
        "report/report.html.jinja",
        sections=sections,
        pictures=pictures,
        accounts=accounts,
        overview=overview.overview_table(accounts),
        caveats=overview.caveats(sections),
        method=overview.METHOD,
        misses_table=overview.misses_table,
    )
    write_text(out / "report.html", html)
    return sections


def folder_of(study: str, out: Path) -> Path:
    """A study's folder that is reported by itself keeps all within it."""
    return out if out.resolve().name == study and Store(out).record_paths() else out / study


def records_in(stores: Sequence[Store]) -> list[Record]:
    """A run that is in several folders counts once, from the first."""
    everything = [record for store in reversed(stores) for record in store.records()]
    where = " and ".join(str(store.folder) for store in stores)
    if mismatch := difference(everything):
        raise InputError(f"the records in {where} cannot share a table: {mismatch}")
    records = sorted({record.id: record for record in everything}.values(), key=lambda r: r.id)
    return current(records, varies_epochs(stores, records))


def section_of(study: str, stores: Sequence[Store], survey: Survey | None = None) -> Section:
    records = records_in(stores)
    first = records[0]
    seeds = counted(len({record.seed for record in records}), "seed")
    basis = first.game if first.profile == NO_PROFILE else f"{first.profile} profile"
    return Section(
        study=study,
        game=first.game,
        profile=first.profile,
        source=f"{basis}, {counted(len(records), 'run')}, {seeds}",
        hardware=sorted({f"{r.provenance.device}, {r.provenance.backend} ops" for r in records}),
        settings={
            name: sorted({r.settings.get(name, value) for r in records})
            for name, value in first.settings.items()
        },
        findings=findings_of(with_todays_measures(records), survey),
        history=history_of(records) if any(map(scores_by_epoch, records)) else None,
    )


def _write_study(section: Section, folder: Path) -> dict[str, bytes]:
    """Returns each chart as a PNG, for the page."""
    findings, files = section.findings, dict[str, str | bytes]()
    files["runs.csv"] = csv_of(findings.runs)
    if section.history is not None:
        files["history.csv"] = csv_of(section.history)
    if findings.comparisons:
        rows = [
            (c.table, c.row, c.metric, c.reported, *c.ours[1:4], c.ours.n, c.verdict)
            for c in findings.comparisons
        ]
        comparison = pd.DataFrame(rows, columns=_COMPARISON_COLUMNS)
        files["comparison.csv"] = comparison.to_csv(index=False)
    for table in findings.tables:
        files[f"tables/{table.name}.md"] = table.markdown(section.source)
        files[f"tables/{table.name}.tex"] = table.latex(section.source)
        files[f"tables/{table.name}.csv"] = table.csv(section.profile)
    pictures = {}
    for chart in findings.charts:
        drawn = _drawn(chart)
        files |= {f"figures/{chart.name}.{kind}": content for kind, content in drawn.items()}
        files[f"figures/{chart.name}.txt"] = f"{chart.caption} ({section.source})\n"
        pictures[chart.name] = drawn["png"]

    for name, content in files.items():
        with atomic_write(folder / name) as file:
            file.write(content if isinstance(content, bytes) else content.encode(errors="replace"))
    for path in *folder.glob("*.csv"), *folder.glob("tables/*"), *folder.glob("figures/*"):
        if (name := path.relative_to(folder).as_posix()) not in files and _OWN_FILE.fullmatch(name):
            path.unlink(missing_ok=True)  # it is of records that have gone
    return pictures


def _drawn(chart: Chart) -> dict[str, bytes]:
    found = {}
    for kind, metadata in _FORMATS.items():
        file = io.BytesIO()
        chart.figure.savefig(file, format=kind, dpi=150, metadata=metadata)
        chart.figure.set_layout_engine(None)  # it is laid out now, which is half the work
        found[kind] = file.getvalue()
    return found
