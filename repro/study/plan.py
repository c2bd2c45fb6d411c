"""What remains of a study, as jobs with measured costs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch

from repro import __version__
from repro.errors import InputError
from repro.games.checkpoints import saved_step
from repro.games.protocol import Run, Workshop
from repro.ops.backend import Engine, one_thread
from repro.records.record import Provenance, Record
from repro.records.store import Store, difference
from repro.study.cohorts import cohort_size, form_cohorts, worker_count
from repro.study.grid import Study


@dataclass(frozen=True)
class Job:
    work: Callable[[Workshop], object]
    runs: int  # 0 for a preparation
    steps: int
    step_seconds: float


@dataclass(frozen=True)
class Plan:
    study: Study
    store: Store
    engine: Engine
    jobs: list[Job]
    workers: int

    @property
    def runs(self) -> int:
        return sum(job.runs for job in self.jobs)

    @property
    def seconds(self) -> float:
        """A rough estimate: steps are timed on untrained agents, whose messages differ."""
        costs = [job.steps * job.step_seconds for job in self.jobs]
        return max([sum(costs) / self.workers, *costs])


def unfinished_runs(study: Study, store: Store) -> list[Run[Any]]:
    records = store.records()
    mismatch = difference([*records, *map(study.design, study.runs)])
    if mismatch:
        raise InputError(
            f"these runs cannot join those in {store.folder}: {mismatch}. "
            "Choose another --out, or another name for the study."
        )
    finished = {record.id for record in records}
    return [run for run in study.runs if run.id not in finished]


def make_plan(study: Study, store: Store, engine: Engine, workers: int | None = None) -> Plan:
    game, runs = study.game, unfinished_runs(study, store)
    game.check(engine)
    reached = {run.id: saved_step(store.checkpoint_path(run.id)) for run in runs}
    size = cache(lambda settings: cohort_size(game, settings, engine.device))
    cohorts = form_cohorts(
        runs, lambda run: (game.shape(run.settings), reached[run.id]), lambda r: size(r.settings)
    )

    timings: dict[Hashable, float] = {}

    def step_seconds(cohort: list[Run[Any]]) -> float:
        key = game.shape(cohort[0].settings), len(cohort)
        if key not in timings:
            with one_thread():
                timings[key] = game.time_step(cohort, engine)
        return timings[key]

    jobs: dict[Hashable, tuple[int, Job]] = {}
    for cohort in cohorts:
        seed, pace = cohort[0].seed, step_seconds(cohort)
        for needed in (p for run in cohort for p in game.preparations(run, store)):
            jobs.setdefault(
                needed.id, (seed, Job(needed.work, 0, needed.steps, pace / len(cohort)))
            )
        steps = game.steps(cohort[0].settings) - reached[cohort[0].id]
        jobs[cohort[0].id] = seed, Job(partial(_train, study, cohort), len(cohort), steps, pace)

    # Each seed's preparations go first, so that no worker sits waiting for one.
    ordered = [job for _, job in sorted(jobs.values(), key=lambda j: (j[0], j[1].runs > 0))]
    most = worker_count(game, [run.settings for run in runs], engine.device)
    return Plan(study, store, engine, ordered, min(workers or most, most))


def _train(study: Study, cohort: list[Run[Any]], workshop: Workshop) -> None:
    for run, done in zip(cohort, study.game.train(cohort, workshop), strict=True):
        provenance = Provenance(
            version=__version__,
            torch=str(torch.__version__),
            device=workshop.engine.hardware,
            backend=workshop.engine.backend,
            cohort_size=len(cohort),
            training_seconds=round(done.training_seconds, 2),
            evaluation_seconds=round(done.evaluation_seconds, 2),
        )
        workshop.store.add(
            Record(**dict(study.design(run)), outcome=done.outcome, provenance=provenance)
        )
