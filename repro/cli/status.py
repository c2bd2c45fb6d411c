"""Prints what is done, running and failed."""

from pathlib import Path

from repro.cli.columns import print_columns, printable
from repro.records.status import statuses


def print_status(folder: Path) -> None:
    found = statuses(folder)
    rows = [["study", "profile", "done", "failed", "running", "paused", "waiting"]]
    for s in found:
        counts = s.done, len(s.failed), len(s.running), s.paused, s.waiting
        rows.append([s.study, s.profile, *map(str, counts)])
    print_columns(rows)
    for s in found:
        for label, share, latest in s.running:
            print(printable(f"running: {s.study}, {label}: {latest} ({share:.0%} saved)"))
        for label in s.failed:
            print(f"failed: {s.study}, {label}")
