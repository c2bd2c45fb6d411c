"""Writes the report, and prints each study's headline and first table."""

from collections.abc import Sequence
from pathlib import Path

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


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Never wrapped or cut to the terminal's width, as that would hide digits."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
