"""What remains of a study, as jobs with measured costs."""

import itertools
import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from repro.ops.backend import Engine, one_thread
from repro.records.checkpoint import saved_step
from repro.records.record import damaged
from repro.records.roster import require_fit
from repro.records.store import Store
from repro.study.cohorts import cohort_size, device_bytes, form_cohorts, grouped, memory_budget
from repro.study.grid import Study
from repro.study.training import within_memory
from repro.train.cost import Footprint, footprint, step_seconds
from repro.train.rehearsal import rehearse
from repro.train.run import MAX_GENERATIONS, Run
from repro.train.source import blaming_the_game, origin_of

_SHAPES_SAMPLED = 12


@dataclass(frozen=True)
class Job:
    """One cohort. It is small enough to send to another process."""

    study: Study  # without its runs
    store: Store
    runs: list[Run]
    is_pretraining: bool
    steps: int  # still to take, added up over its runs
    seconds: float
    memory: int  # a generous estimate, in bytes
    disk: int = 0


@dataclass(frozen=True)
class Plan:
    study: Study
    store: Store
    engine: Engine
    jobs: list[Job]
    workers: int

    @property
    def runs(self) -> int:
        return sum(len(job.runs) for job in self.jobs if not job.is_pretraining)

    @property
    def seconds(self) -> float:
        """A rough estimate: steps are timed on untrained agents, whose messages differ."""
        costs = [job.seconds for job in self.jobs]
        return max([sum(costs) / self.workers, *costs])

    @property
    def memory(self) -> int:
        """What one device holds at once."""
        at_once = self.workers if self.engine.device.type == "cpu" else 1
        return sum(sorted(job.memory for job in self.jobs)[-at_once:])


def make_plan(
    study: Study,
    store: Store,
    engine: Engine,
    workers: int = 1,
    is_alone: bool = True,
    rough: bool = False,
) -> Plan:
    """A study that `is_alone` has at least one cohort for each worker, if it has the runs.

    A `rough` plan measures only a sample of the runs' shapes, and is not for training.
    """
    _require_fit(study, store)
    planner = _Planner(replace(study, runs=[], earlier={}), store, engine, rough)
    with one_thread(), blaming_the_game():
        jobs = list(
            planner.jobs(study.runs, workers if is_alone or engine.device.type != "cpu" else 1)
        )
    if jobs and engine.device.type == "cpu":
        workers = min(workers, memory_budget(engine.device) // max(job.memory for job in jobs))
    return Plan(study, store, engine, jobs, max(1, min(workers, len(jobs))))


def _require_fit(study: Study, store: Store) -> None:
    # A record from before a setting existed had its default.
    fields = study.runs[0].game.settings.model_fields.items()
    defaults = {name: f.default for name, f in fields if not f.exclude and not f.is_required()}
    filled = [r.model_copy(update={"settings": defaults | r.settings}) for r in store.records()]
    planned = {run.id: run for run in study.runs}
    for record in filled:
        run = planned.get(record.id)
        if run and (record.seed, record.settings) != (run.seed, run.settings.model_dump()):
            raise damaged(store.record_path(run.id), "its id is not that of its seed and settings")
    require_fit(store, [*filled, study.design(study.runs[0])])


class _Planner:
    def __init__(self, study: Study, store: Store, engine: Engine, rough: bool) -> None:
        self._study, self._store, self._engine, self._rough = study, store, engine, rough
        self._stand_ins: dict[Hashable, Run] = {}  # for the shapes that are not measured
        self._footprints: dict[Hashable, Footprint] = {}
        self._timings: dict[Hashable, float] = {}

    def jobs(self, runs: Sequence[Run], at_least: int) -> Iterator[Job]:
        """Each pretraining goes just before the first cohort that needs it."""
        cohorts, own = self._cohorts(runs, self._store, at_least), {run.id for run in runs}
        # One that needs the study's own runs waits its turn, and takes over their checkpoints.
        cohorts.sort(
            key=lambda c: c[0].generation * any(n.id in own for n, _ in c[0].needs.values())
        )
        wanted, pretrained = _all_needed([r for c in cohorts for r in c]), self._store.pretrained
        sharers = at_least if self._engine.device.type == "cuda" else 1
        to_pretrain = {
            run.id: cohort
            for generation in grouped(wanted, lambda run: run.generation)
            for cohort in self._cohorts(generation, pretrained, sharers)
            for run in cohort
        }

        def with_needs(cohort: list[Run], is_pretraining: bool) -> Iterator[Job]:
            for needed, _ in (need for run in cohort for need in run.needs.values()):
                if first := to_pretrain.get(needed.id):
                    for run in first:
                        del to_pretrain[run.id]
                    yield from with_needs(first, True)
            job = self._job(cohort, is_pretraining)
            is_taken_over = is_pretraining and all(run.id in own for run in cohort)
            yield replace(job, seconds=0) if is_taken_over else job

        for cohort in cohorts:
            yield from with_needs(cohort, False)

    def _cohorts(self, runs: Sequence[Run], store: Store, at_least: int) -> list[list[Run]]:
        """Finished runs keep their places, so that the same command forms the same cohorts."""
        unfinished = {run.id: run for run in runs if not store.is_finished(run.id)}
        shapes = {run.cohort_key: run for run in unfinished.values()}
        if self._rough and len(shapes) > _SHAPES_SAMPLED:
            *others, last = shapes.values()  # which is most often the largest
            sample = [*random.Random(0).sample(others, _SHAPES_SAMPLED - 1), last]
            self._stand_ins |= zip([run.cohort_key for run in others], itertools.cycle(sample))
        whole = form_cohorts(
            [run for run in runs if run.cohort_key in shapes],
            lambda run: cohort_size(self._footprint(run), self._engine),
            at_least,
        )
        return [
            alike
            for cohort in whole
            for alike in grouped(
                (run for run in cohort if run.id in unfinished),
                lambda run: saved_step(store.checkpoint_path(run.id)),
            )
        ]

    def _job(self, runs: list[Run], is_pretraining: bool) -> Job:
        store = self._store.pretrained if is_pretraining else self._store
        stand_in = self._stand_ins.get(runs[0].cohort_key)
        timed = [stand_in] * len(runs) if stand_in else runs
        cost = self._footprint(runs[0])
        key: Hashable = timed[0].cohort_key, len(runs)
        if self._engine.device.type == "cuda":
            # Timing takes a capture there, so cohorts that move about as many bytes share one.
            key = runs[0].game.__name__, (cost.step * len(runs)).bit_length()
        if key not in self._timings:
            parts = within_memory(lambda part: step_seconds(part, self._engine, cost), timed)
            self._timings[key] = sum(parts)
        steps = runs[0].steps - saved_step(store.checkpoint_path(runs[0].id))
        evaluations = len(runs) * steps / runs[0].settings.steps_per_epoch
        seconds = steps * self._timings[key] + evaluations * cost.evaluation_seconds
        memory, disk = cost.shared + len(runs) * cost.each, len(runs) * cost.disk
        return Job(
            self._study, store, runs, is_pretraining, steps * len(runs), seconds, memory, disk
        )

    def _footprint(self, run: Run) -> Footprint:
        run = self._stand_ins.get(run.cohort_key, run)
        if run.cohort_key not in self._footprints:
            if origin_of(run.game):
                rehearse(run, self._engine.backend)
            room = device_bytes(self._engine.device)
            (cost,) = within_memory(lambda alone: footprint(alone[0], self._engine, room), [run])
            self._footprints[run.cohort_key] = cost
        return self._footprints[run.cohort_key]


def _all_needed(runs: Sequence[Run]) -> list[Run]:
    found: dict[str, Run] = {}
    for _ in range(MAX_GENERATIONS + 1):  # past that, `generation` refuses
        needed = {need.id: need for run in runs for need, _ in run.needs.values()}
        runs = [run for run in needed.values() if run.id not in found]
        found |= needed
    return list(found.values())
