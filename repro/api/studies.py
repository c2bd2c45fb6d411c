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
    messages_every: int | None = None,
) -> pd.DataFrame:
    """As `repro run`, with `settings` for `--set`. Returns every run in the study's folder."""
    loaded = load_study(Path(study), [f"{key}={value}" for key, value in (settings or {}).items()])
    assignment = Assignment(
        [loaded], Path(out), device, backend, workers, messages_every=messages_every
    )
    assignment.enrol()
    assignment.train()
    sections = write_report([Path(out)], Path(out))
    return _with_booleans(next(s.findings.runs for s in sections if s.study == loaded.name))


def load_runs(folder: str | Path) -> pd.DataFrame:
    """One row for each record in a study's folder: the table of its `runs.csv`."""
    store = Store(Path(folder))
    if not store.records():
        raise InputError(f"there are no records in {folder}; name a study's folder, as OUT/STUDY")
    return _with_booleans(section_of(store.folder.name, [store]).findings.runs)


def _with_booleans(runs: pd.DataFrame) -> pd.DataFrame:
    """The files say yes and no, and in Python "no" would be true."""
    switches = [name for name in runs.columns if runs[name].isin(["yes", "no"]).all()]
    return runs.assign(**{name: runs[name] == "yes" for name in switches})
