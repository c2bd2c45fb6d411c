"""Writes the report, and prints each study's headline and first table."""

from pathlib import Path

from repro.cli.columns import print_columns
from repro.report.build import write_report


def report_and_print(folder: Path, out: Path | None) -> None:
    if out is None and (folder / "records").is_dir():
        folder = folder.resolve().parent  # one study was named; its report lies a level up
    out = out or folder
    for section in write_report(folder, out):
        table = section.findings.tables[0]
        print(f"{section.study}: {section.findings.headline}\n")
        print(f"{table.title} ({section.source})")
        print_columns([table.header, *table.rows])
        print(f"\nAll its tables: {out / section.study / 'tables'}")
    print(f"Report: {out / 'report.html'}")
