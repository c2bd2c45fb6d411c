"""Writes the report, and prints each study's headline and first table."""

from collections.abc import Sequence
from pathlib import Path

from repro.cli.columns import print_columns
from repro.errors import InputError
from repro.report.build import folder_of, write_report
from repro.report.overview import accounts_of, caveats, overview_table
from repro.report.verdicts import JUDGED_PROFILES


def report_and_print(folders: Sequence[Path], out: Path | None, wcs: Path | None = None) -> None:
    if out is None:
        if len(folders) > 1:
            raise InputError("a report of several folders needs --out")
        out = folders[0]
    sections = write_report(folders, out, wcs)
    for section in sections:
        table = section.findings.tables[0]
        print(f"{section.study}: {section.findings.headline}\n")
        print(f"{table.title} ({table.about(section.source)})")
        print_columns([table.header, *table.rows])
        print(f"\nAll its tables: {folder_of(section.study, out) / 'tables'}\n")
    if (accounts := accounts_of(sections)) and any(s.profile in JUDGED_PROFILES for s in sections):
        shown = overview_table(accounts).frame.drop(columns=["they ran", "we ran"])
        print_columns([[*shown.columns], *shown.to_numpy().tolist()])
        print(*caveats(sections), "", sep="\n")
    print(f"Report: {out / 'report.html'}", flush=True)  # before any warning that follows
