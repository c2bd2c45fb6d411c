"""What remains of a study, as jobs with measured costs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from repro.games.protocol import Preparation, Run, Workshop
from repro.ops.backend import Engine, one_thread
from repro.records.checkpoint import saved_step
from repro.records.roster import require_fit
from repro.records.store import Store
from repro.study.cohorts import cohort_size, form_cohorts, worker_count
from repro.study.grid import Study
from repro.study.training import train_cohort, within_memory


@dataclass(frozen=True)
class Job:
    work: Callable[[Workshop], bool]  # false while another command has some of it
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
    memory: int  # a generous estimate, in bytes, of what the device holds at once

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
    # A record from before a setting existed had its default.
    defaults = study.game.settings_type().model_dump()
    filled = [r.model_copy(update={"settings": defaults | r.settings}) for r in records]
    require_fit(store, [*filled, *map(study.design, study.runs[:1])])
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
                timings[key] = sum(within_memory(lambda part: game.time_step(part, engine), cohort))
        return timings[key]

    jobs: dict[Hashable, tuple[int, Job]] = {}
    for cohort in cohorts:
        seed, pace = cohort[0].seed, step_seconds(cohort)
        for needed in (p for run in cohort for p in game.preparations(run, store)):
            jobs.setdefault(
                needed.id,
                (seed, Job(partial(_prepare, needed), 0, needed.steps, pace / len(cohort))),
            )
        steps = game.steps(cohort[0].settings) - reached[cohort[0].id]
        jobs[cohort[0].id] = (
            seed,
            Job(partial(train_cohort, study, cohort), len(cohort), steps, pace),
        )

    # Each seed's preparations go first, so that no worker sits waiting for one.
    ordered = [job for _, job in sorted(jobs.values(), key=lambda j: (j[0], j[1].runs > 0))]
    most = worker_count(game, [run.settings for run in runs], engine.device)
    workers = max(1, min(workers or most, most, len(ordered)))
    sizes = ((*game.memory(cohort[0].settings), len(cohort)) for cohort in cohorts)
    memory = max((shared + workers * count * each for shared, each, count in sizes), default=0)
    return Plan(study, store, engine, ordered, workers, memory)


def _prepare(preparation: Preparation, workshop: Workshop) -> bool:
    preparation.work(workshop)
    return True
