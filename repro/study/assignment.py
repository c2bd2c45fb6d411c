"""Studies to train into a folder: all that a process, here or on a cluster, needs to know."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from repro import extras
from repro.errors import InputError
from repro.ops.backend import choose_devices, choose_engine, require_backend
from repro.records.record import BY_EPOCH, read_record
from repro.records.roster import Planned, enrol, occupying, read_roster
from repro.records.store import Store, difference
from repro.study.cohorts import core_count
from repro.study.grid import Study
from repro.study.lengthening import carry_on, other_lengths
from repro.study.plan import Plan, make_plan
from repro.study.progress import Display, duration, logged_lines
from repro.study.workers import execute
from repro.train.trainer import Every

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    studies: Sequence[Study]
    out: Path
    device: str = "auto"
    backend: str = "auto"
    workers: int | None = None
    tensorboard: bool = False
    messages_every: int | None = None
    scores_every: int | None = None

    def __post_init__(self) -> None:
        require_backend(self.backend)
        if self.tensorboard:
            extras.require("tensorboard")
        for name in "workers", "messages_every", "scores_every":
            count = getattr(self, name)
            if count is not None and not (isinstance(count, int) and count > 0):
                raise InputError(f"{name} must be 1 or more, not {count!r}")
        object.__setattr__(self, "studies", [self._as_begun(study) for study in self.studies])

    @property
    def every(self) -> Every:
        return Every(self.messages_every, self.scores_every)

    def require_epochs_due(self) -> None:
        longest = max(run.epochs for study in self.studies for run in study.runs)
        for what, gap in self.every._asdict().items():
            if gap and gap > longest:
                raise InputError(
                    f"{what} every {gap} epochs would be none at all: there are {longest} epochs"
                )

    def share(self, index: int, count: int, by_seed: bool = False) -> "Assignment":
        parts = (study.share(index, count, by_seed) for study in self.studies)
        return replace(self, studies=[part for part in parts if part.runs])

    def store(self, study: Study) -> Store:
        return Store(self.out / study.name)

    def unfinished(self) -> int:
        stores = ((study, self.store(study)) for study in self.studies)
        return sum(not store.is_finished(run.id) for study, store in stores for run in study.runs)

    @contextmanager
    def enrolled(self) -> Iterator[None]:
        """Refuses a folder that cannot be written to, or that holds other settings."""
        with occupying(self.out, {study.name: study.profile for study in self.studies}):
            for study in self.studies:
                designs = [(study.design(run), run.steps) for run in study.runs]
                runs = {design.id: Planned(design.label, steps) for design, steps in designs}
                store = self.store(study)
                lengths = other_lengths(study, store)
                enrol(store, designs[0][0], runs)
                carry_on(study, store, lengths)
                self._warn_of_missing(study)
            yield

    def devices(self) -> list[torch.device]:
        """One for each worker: a GPU, or a core."""
        found = choose_devices(self.device)
        cores = min(self.workers or core_count(), core_count())
        return found * cores if found[0].type == "cpu" else found

    def plans(self, rough: bool = False) -> list[Plan]:
        """Each game's main study comes first, and then the shortest."""
        devices = self.devices()
        engine = choose_engine(devices[0], self.backend)
        with torch.random.fork_rng(devices=[]):
            plans = [
                make_plan(
                    study, self.store(study), engine, len(devices), len(self.studies) == 1, rough
                )
                for study in self.studies
            ]
        return sorted(plans, key=lambda p: p.seconds * (p.study.name != p.study.runs[0].game_name))

    def train(self, display: Display = logged_lines) -> None:
        """On this machine."""
        plans = self.plans()
        for plan in plans:
            log.info("%s", announcement(plan))
        with ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng(devices=[]))
            logs = {}
            if self.tensorboard:
                from repro.study.tensorboard import EpochLogs

                logs = {p.study.name: EpochLogs(p.study, p.store) for p in plans}
                for own in logs.values():
                    stack.enter_context(closing(own))
            execute(plans, self.devices(), display, logs, self.every)

    def _as_begun(self, study: Study) -> Study:
        """A folder carries on under the release of the profile that it began with."""
        store = self.store(study)
        if not study.earlier or not study.runs or not store.folder.is_dir():
            return study
        roster = read_roster(store)
        there = [*map(read_record, store.record_paths()[:1]), *([roster.example] if roster else [])]
        editions = study, *study.earlier.values()
        fitting = [e for e in editions if not difference([*there, e.design(e.runs[0])])]
        if not fitting and store.record_paths():  # then the refusal names what really differs
            own = set(there[0].settings.items())
            return min(editions, key=lambda e: len(own - e.design(e.runs[0]).settings.items()))
        if fitting and fitting[0] is not study:
            log.info("%s carries on with the settings that it began with.", store.folder)
        return replace(fitting[0], earlier={}) if fitting else study

    def _warn_of_missing(self, study: Study) -> None:
        store = self.store(study)

        def has(what: str, run_id: str, epoch: int) -> bool:
            if what == "messages":
                return store.messages_path(run_id, epoch).exists()
            series = read_record(store.record_path(run_id)).outcome.series
            return any(name.startswith(BY_EPOCH) for name in series)

        for what, first in self.every._asdict().items():
            reaching = [run for run in study.runs if first and run.epochs >= first]
            if first and (short := len(study.runs) - len(reaching)):
                log.warning(
                    "%s: %d runs end before epoch %d, so get no %s.", study.name, short, first, what
                )
            finished = (run.id for run in reaching if store.is_finished(run.id))
            if lacking := sum(not has(what, run, first) for run in finished):
                advice = f"are not trained again, so get no {what}; choose another --out for those"
                log.warning("%s: finished runs (%d) %s.", study.name, lacking, advice)


def announcement(plan: Plan) -> str:
    study, total = plan.study, len(plan.study.runs)
    start = f"{study.name}, {study.profile} profile:"
    if not plan.jobs:
        return f"{start} {total} of {total} runs are finished."
    return (
        f"{start} {plan.runs} of {total} runs to train on {plan.engine.hardware}, with "
        f"{plan.engine.backend} ops and {plan.workers} at a time; "
        f"{plan.memory / 1e9:.2g} GB and about {duration(plan.seconds)}, besides final measures."
    )
