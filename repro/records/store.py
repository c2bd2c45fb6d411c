"""One study's folder."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from repro.errors import InputError, ReproError
from repro.files import lock_at
from repro.records.record import NO_PROFILE, SUFFIX, Design, Record, read_record, write_record


@dataclass(frozen=True)
class Store:
    folder: Path

    def record_path(self, run_id: str) -> Path:
        return self.folder / "records" / f"{run_id}{SUFFIX}"

    def checkpoint_path(self, run_id: str) -> Path:
        return self.folder / "checkpoints" / f"{run_id}.safetensors"

    def weights_path(self, run_id: str) -> Path:
        return self.folder / "weights" / f"{run_id}.safetensors"

    def progress_path(self, run_id: str) -> Path:
        return self.folder / ".progress" / run_id

    def messages_path(self, run_id: str, epoch: int) -> Path:
        return self.folder / "messages" / run_id / f"epoch-{epoch:04}.csv"

    @property
    def pretrained(self) -> "Pretrained":
        return Pretrained(self.folder.parent / ".pretrained")

    def record_paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"records/[!.]*{SUFFIX}"))

    def records(self) -> list[Record]:
        # By id, so that a stray copy of a record cannot count as another run.
        records = {record.id: record for record in map(read_record, self.record_paths())}
        ids: dict[object, str] = {}
        for record in records.values():
            run = record.game, record.seed, *sorted(record.settings.items())
            if (other := ids.setdefault(run, record.id)) != record.id:
                paths = " and ".join(str(self.record_path(each)) for each in (other, record.id))
                raise ReproError(f"{paths} hold the same run; move the copy away")
        return list(records.values())

    def add(self, record: Record) -> None:
        write_record(record, self.record_path(record.id))

    def is_finished(self, run_id: str) -> bool:
        return self.record_path(run_id).exists()

    @contextmanager
    def claim(self, run_id: str) -> Iterator[bool]:
        """Whether the run is ours to train. A claim dies with its process."""
        lock = lock_at(self.folder / ".locks" / run_id, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def claimed(self) -> list[str]:
        """The runs that are being trained now."""
        found = []
        for path in sorted(self.folder.glob(".locks/*")):
            if not self.is_finished(path.name):
                with self.claim(path.name) as is_free:
                    found += [] if is_free else [path.name]
        return found

    def tidy(self) -> None:
        """Remove what finished runs, and kills, left behind."""
        for pattern in ".progress/*", ".locks/*", "[crw]*/.*.partial":
            for path in self.folder.glob(pattern):
                if self.is_finished(path.name.lstrip(".").partition(".")[0]):
                    path.unlink(missing_ok=True)


class Pretrained(Store):
    """Runs that others start from. They leave only weights, which serve the whole output folder."""

    def is_finished(self, run_id: str) -> bool:
        return self.weights_path(run_id).exists()

    @property
    def pretrained(self) -> "Pretrained":
        return self

    def tidy(self) -> None:
        super().tidy()
        for path in self.folder.glob("checkpoints/*"):
            if self.is_finished(path.stem):
                path.unlink(missing_ok=True)


def possible_stores(folder: Path) -> list[Store]:
    """`folder` may be one study's, or an output folder of several."""
    return [Store(path) for path in [folder, *sorted(folder.glob("*/"))]]


def stores_in(folder: Path) -> list[Store]:
    """The studies with records in an output folder, or the one study that `folder` is."""
    return [store for store in possible_stores(folder) if store.record_paths()]


def difference(runs: Sequence[Design]) -> str | None:
    """Why these runs must not share a table, if they differ in more than seed, axes and epochs."""
    axes = {"epochs", *(axis for run in runs for axis in run.axes)}
    is_lengthened = len({run.settings.get("epochs") for run in runs}) > 1

    def fixed(run: Design) -> dict[str, object]:
        settings = {key: value for key, value in run.settings.items() if key not in axes}
        profile = run.profile.removesuffix("-modified") if is_lengthened else run.profile
        return {"game": run.game, **settings, "profile": profile}

    first: dict[str, object] = {}
    for run in runs:
        for key, value in fixed(run).items():
            if first.setdefault(key, value) != value:
                return f"{key} is {first[key]} in some and {value} in others"
    return None


def require_one_profile(profiles: Mapping[str, str]) -> None:
    """Each study's. A modified profile goes with the one that it started from."""
    examples = {profile.removesuffix("-modified"): study for study, profile in profiles.items()}
    examples.pop(NO_PROFILE, None)
    if len(examples) > 1:
        found = " and ".join(f"{study} is {profile}" for profile, study in examples.items())
        raise InputError(f"one report cannot mix profiles: {found}. Give each its own --out.")
