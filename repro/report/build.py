"""Writes an output folder from the records in one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pandas as pd

from repro.errors import InputError
from repro.files import atomic_write, write_text
from repro.records.record import NO_PROFILE
from repro.records.store import Store, difference, require_one_profile, stores_in
from repro.report.findings import Findings, counted
from repro.report.pages import render_page
from repro.report.registry import findings_of
from repro.spreadsheet import csv_of

_COMPARISON_COLUMNS = ["table", "row", "metric", "reported", "ours", "low", "high", "n", "verdict"]


@dataclass(frozen=True)
class Section:
    study: str
    profile: str
    source: str  # what stands behind every table
    hardware: list[str]
    findings: Findings


@matplotlib.rc_context({"text.parse_math": False})  # a dollar sign in a label is only that
def write_report(folders: Sequence[Path], out: Path) -> list[Section]:
    studies: dict[str, list[Store]] = {}
    for folder in folders:
        if not (stores := stores_in(folder)):
            raise InputError(f"there are no records in {folder}")
        for store in stores:
            studies.setdefault(store.folder.resolve().name, []).append(store)
    sections = [section_of(*study) for study in sorted(studies.items())]
    require_one_profile({section.study: section.profile for section in sections})
    pictures = {section.study: _write_study(section, out / section.study) for section in sections}
    html = render_page("report/report.html.jinja", sections=sections, pictures=pictures)
    write_text(out / "report.html", html)
    return sections


def section_of(study: str, stores: Sequence[Store]) -> Section:
    """A run that is in several folders counts once, from the first."""
    everything = [record for store in reversed(stores) for record in store.records()]
    where = " and ".join(str(store.folder) for store in stores)
    if mismatch := difference(everything):
        raise InputError(f"the records in {where} cannot share a table: {mismatch}")
    records = sorted({record.id: record for record in everything}.values(), key=lambda r: r.id)
    first = records[0]
    seeds = counted(len({record.seed for record in records}), "seed")
    basis = first.game if first.profile == NO_PROFILE else f"{first.profile} profile"
    return Section(
        study=study,
        profile=first.profile,
        source=f"{basis}, {counted(len(records), 'run')}, {seeds}",
        hardware=sorted({f"{r.provenance.device}, {r.provenance.backend} ops" for r in records}),
        findings=findings_of(records),
    )


def _write_study(section: Section, folder: Path) -> dict[str, bytes]:
    """Returns each chart as a PNG, for the page."""
    findings = section.findings
    write_text(folder / "runs.csv", csv_of(findings.runs))
    if findings.comparisons:
        rows = [
            (c.table, c.row, c.metric, c.reported, *c.ours[1:4], c.ours.n, c.verdict)
            for c in findings.comparisons
        ]
        comparison = pd.DataFrame(rows, columns=_COMPARISON_COLUMNS)
        write_text(folder / "comparison.csv", comparison.to_csv(index=False))
    for table in findings.tables:
        path = folder / "tables" / table.name
        write_text(path.with_suffix(".md"), table.markdown(section.source))
        write_text(path.with_suffix(".tex"), table.latex(section.source))
        write_text(path.with_suffix(".csv"), table.csv(section.profile))

    pictures = {}
    for chart in findings.charts:
        chart.figure.suptitle(section.source, fontsize="medium")
        png = io.BytesIO()
        chart.figure.savefig(png, format="png", dpi=150)
        with atomic_write(folder / "figures" / f"{chart.name}.png") as file:
            file.write(png.getvalue())
        pictures[chart.name] = png.getvalue()
    return pictures
