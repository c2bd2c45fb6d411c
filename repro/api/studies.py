"""Running a study, and reading its records."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from repro.errors import InputError
from repro.records.store import Store
from repro.report.build import section_of, write_report
from repro.study.assignment import Assignment
from repro.study.grid import load_study


def run_study(
    study: str | Path,
    out: str | Path,
    settings: Mapping[str, object] | None = None,
    *,
    device: str = "auto",
    backend: str = "auto",
    workers: int | None = None,
) -> pd.DataFrame:
    """As `repro run`, with `settings` for `--set`. Returns every run in the study's folder."""
    loaded = load_study(Path(study), [f"{key}={value}" for key, value in (settings or {}).items()])
    assignment = Assignment([loaded], Path(out), device, backend, workers)
    assignment.enrol()
    assignment.train()
    sections = write_report([Path(out)], Path(out))
    return next(section.findings.runs for section in sections if section.study == loaded.name)


def load_runs(folder: str | Path) -> pd.DataFrame:
    """One row for each record in a study's folder: the table of its `runs.csv`."""
    store = Store(Path(folder))
    if not store.records():
        raise InputError(f"there are no records in {folder}; name a study's folder, as OUT/STUDY")
    return section_of(store.folder.name, [store]).findings.runs
