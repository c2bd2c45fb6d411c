"""The runs that a study's folder has been asked for, which other commands must fit in with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from repro.errors import InputError, ReproError
from repro.files import write_text
from repro.records.record import Design
from repro.records.store import Store, difference


class Planned(NamedTuple):
    label: str
    steps: int


class Roster(BaseModel):
    example: Design  # any run, with every axis that the folder has seen
    runs: dict[str, Planned]


def read_roster(store: Store) -> Roster | None:
    path = _path(store)
    try:
        return Roster.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError as error:
        raise ReproError(f"{path} is damaged; delete it, and nothing is lost") from error


def enrol(store: Store, example: Design, runs: dict[str, Planned]) -> None:
    """Other settings may take over a folder only if nothing in it is finished or running."""
    with _locked(store):
        require_fit(store, [*store.records(), example])
        before = read_roster(store)
        if before and (store.claimed() or not difference([before.example, example])):
            require_fit(store, [before.example, example])
            axes = list(dict.fromkeys([*before.example.axes, *example.axes]))
            example, runs = example.model_copy(update={"axes": axes}), before.runs | runs
        write_text(_path(store), Roster(example=example, runs=runs).model_dump_json())


def confirm(store: Store, design: Design) -> None:
    """Call it with the run claimed: from then on nobody can take the folder over."""
    with _locked(store):
        roster = read_roster(store)
        require_fit(store, [roster.example, design] if roster else [])


def require_fit(store: Store, designs: Sequence[Design]) -> None:
    if mismatch := difference(designs):
        raise InputError(
            f"these runs cannot join those in {store.folder}: {mismatch}. "
            "Choose another --out, or another name for the study."
        )


def _path(store: Store) -> Path:
    return store.folder / ".roster.json"


@contextmanager
def _locked(store: Store) -> Iterator[None]:
    lock = FileLock(store.folder / ".lock")
    try:
        store.folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise InputError(f"cannot write to {store.folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
