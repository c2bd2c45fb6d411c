"""Running a study, and reading its records."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from repro.errors import InputError
from repro.files import as_path
from repro.records.store import Store, stores_in
from repro.report.build import records_in, write_report
from repro.report.earlier import with_todays_measures
from repro.report.history import history_of
from repro.report.registry import results_of
from repro.study.assignment import Assignment
from repro.study.grid import load_study


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    settings: Mapping[str, object] | None = None,
    *,
    device: str = "auto",
    backend: str = "auto",
    workers: int | None = None,
    messages_every: int | None = None,
    scores_every: int | None = None,
) -> pd.DataFrame:
    """As `repro run`, with `settings` for `--set`. Returns every run in the study's folder."""
    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings must be a dict, and not {settings!r:.60}")
    source = study if isinstance(study, Mapping) else as_path(study)
    loaded = load_study(source, [f"{key}={value}" for key, value in (settings or {}).items()])
    assignment = Assignment(
        [loaded], as_path(out), device, backend, workers, False, messages_every, scores_every
    )
    assignment.require_epochs_due()
    with assignment.enrolled():
        assignment.train()
    sections = write_report([as_path(out)], as_path(out))
    return _with_booleans(next(s.findings.runs for s in sections if s.study == loaded.name))


def load_runs(folder: str | Path) -> pd.DataFrame:
    """One row for each record in a study's folder: the table of its `runs.csv`."""
    store = _store_in(folder)
    return _with_booleans(results_of(with_todays_measures(records_in([store]))).runs)


def load_history(folder: str | Path) -> pd.DataFrame:
    """One row for each epoch of each of those runs."""
    return history_of(records_in([_store_in(folder)]))


def _store_in(folder: str | Path) -> Store:
    store = Store(as_path(folder))
    if not store.record_paths():
        advice = "name a study's folder, as OUT/STUDY"
        if studies := [str(other.folder) for other in stores_in(store.folder)]:
            advice = f"name one study's folder: {', '.join(studies)}"
        elif (store.folder / "runs.csv").exists():
            advice = (
                "it holds only a report: read its runs.csv, or name the folder it was made from"
            )
        raise InputError(f"there are no records in {folder}; {advice}")
    return store


def _with_booleans(runs: pd.DataFrame) -> pd.DataFrame:
    """The files say yes and no, and in Python "no" would be true."""
    switches = [name for name in runs.columns if runs[name].isin(["yes", "no"]).all()]
    return runs.assign(**{name: runs[name] == "yes" for name in switches})
