"""What is done, running and failed in an output folder."""

from pathlib import Path
from typing import NamedTuple

from repro.errors import InputError
from repro.records.checkpoint import saved_step
from repro.records.roster import Planned, read_roster
from repro.records.store import Store, possible_stores


class Running(NamedTuple):
    label: str
    share_saved: float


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


def _status(store: Store) -> Status:
    claimed, records, roster = store.claimed(), store.records(), read_roster(store)
    planned = roster.runs if roster else {}
    finished = {record.id for record in records}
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
            Running(label, saved_step(store.checkpoint_path(run)) / steps if steps else 0)
            for run, (label, steps) in running.items()
        ],
        paused=paused,
        waiting=len(idle) - paused,
    )
