"""What is done, running and failed in an output folder."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from repro.errors import InputError
from repro.records.checkpoint import saved_step
from repro.records.lengths import current
from repro.records.roster import Planned, read_roster, varies_epochs
from repro.records.store import Store, possible_stores


class Running(NamedTuple):
    label: str
    share_saved: float
    latest: str  # its epoch and main metric


class Status(NamedTuple):
    study: str
    profile: str
    done: int  # not counting the failed
    failed: list[str]
    running: list[Running]
    paused: int  # with a checkpoint, and nobody training
    waiting: int


def statuses(folder: Path) -> list[Status]:
    stores = [s for s in possible_stores(folder) if s.record_paths() or read_roster(s)]
    if not stores:
        raise InputError(f"there is no study in {folder}")
    return [_status(store) for store in stores]


def note_progress(store: Store, run_id: str, latest: str) -> None:
    """It is written often, and worth nothing after a crash, so it does not wait for the disk."""
    path = store.progress_path(run_id)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".new").write_text(latest, "utf-8")
        path.with_suffix(".new").replace(path)


def _latest(store: Store, run_id: str) -> str:
    try:
        return store.progress_path(run_id).read_text("utf-8")
    except FileNotFoundError:
        return "epoch 0"


def _status(store: Store) -> Status:
    claimed, records, roster = store.claimed(), store.records(), read_roster(store)
    records = current(records, varies_epochs([store], records))
    planned = roster.runs if roster else {}
    finished = set(filter(store.is_finished, [*planned, *claimed]))
    running = {run: planned.get(run, Planned(run, 0)) for run in claimed if run not in finished}
    idle = planned.keys() - finished - running.keys()
    paused = sum(store.checkpoint_path(run).exists() for run in idle)
    failed = sorted(record.label for record in records if record.outcome.failed)
    return Status(
        study=store.folder.resolve().name,
        profile=roster.example.profile if roster else records[0].profile,
        done=len(records) - len(failed),
        failed=failed,
        running=[
            Running(
                label,
                saved_step(store.checkpoint_path(run)) / steps if steps else 0,
                _latest(store, run),
            )
            for run, (label, steps) in running.items()
        ],
        paused=paused,
        waiting=len(idle) - paused,
    )
