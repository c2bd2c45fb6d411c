"""The runs that a study's folder has been asked for, which other commands must fit in with."""

import shlex
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout
from pydantic import BaseModel, ValidationError

from repro.errors import InputError, ReproError
from repro.files import lock_at, locked, write_text
from repro.records.lengths import length_of
from repro.records.record import Design, read_record
from repro.records.store import Store, difference, require_one_profile, stores_in

_DERIVED = {"data", "pictures", "pictures_version"}  # as they are recorded, --set cannot give them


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
    with _locked(store.folder):
        require_fit(store, [*store.records(), example])
        before = read_roster(store)
        if before and (store.claimed() or not difference([before.example, example])):
            require_fit(store, [before.example, example])
            axes = list(dict.fromkeys([*before.example.axes, *example.axes]))
            is_replaced = "epochs" not in axes and length_of(before.example) != length_of(example)
            example = example.model_copy(update={"axes": axes})
            runs = runs if is_replaced else before.runs | runs
        write_text(_path(store), Roster(example=example, runs=runs).model_dump_json())


def varies_epochs(stores: Sequence[Store], designs: Sequence[Design]) -> bool:
    """Whether any study there has had it as an axis. Runs that it found finished cannot say."""
    asked = (roster.example for roster in map(read_roster, stores) if roster)
    return any("epochs" in design.axes for design in [*designs, *asked])


def confirm(store: Store, design: Design) -> None:
    """Call it with the run claimed: from then on nobody can take the folder over."""
    with _locked(store.folder):
        roster = read_roster(store)
        require_fit(store, [roster.example, design] if roster else [])


def require_fit(store: Store, designs: Sequence[Design]) -> None:
    if mismatch := difference(designs):
        there, ours = designs[0], designs[-1]
        axes = {axis for design in designs for axis in design.axes}
        changed = {
            key: value
            for key, value in there.settings.items()
            if key not in axes and ours.settings.get(key, value) != value
        }
        remedy = ""
        if changed and there.game == ours.game and _DERIVED.isdisjoint(changed):
            options = (shlex.join(["--set", f"{key}={value}"]) for key, value in changed.items())
            remedy = f" To carry on with those, give {' '.join(options)}"
        raise InputError(
            f"these runs cannot join those in {store.folder}: {mismatch}. "
            f"Choose another --out, or another name for the study.{remedy}"
        )


def _path(store: Store) -> Path:
    return store.folder / ".roster.json"


@contextmanager
def occupying(out: Path, profiles: Mapping[str, str]) -> Iterator[None]:
    """Refuses an output folder that has, or is being given, the runs of another profile."""
    with ExitStack() as held:
        with _locked(out):
            there = (read_record(store.record_paths()[0]) for store in stores_in(out))
            found = {f"{record.study}, in {out},": record.profile for record in there}
            for mark in out.glob(".commands/*"):
                try:
                    with lock_at(mark, blocking=False):
                        mark.unlink(missing_ok=True)  # its command has ended
                except Timeout:
                    profile = mark.name.rpartition("@")[0]
                    found[f"a command that is running in {out}"] = profile
            require_one_profile(found | dict(profiles))
            for profile in set(profiles.values()):
                mark = out / ".commands" / f"{profile}@{uuid.uuid4().hex[:8]}"
                held.callback(mark.unlink, missing_ok=True)
                held.enter_context(lock_at(mark))
        yield


def _locked(folder: Path) -> AbstractContextManager[None]:
    return locked(folder / ".lock")
