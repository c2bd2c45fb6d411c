"""Carries out plans, with a worker for each core or GPU.

The first worker is a thread of this process, so that a short study starts no other. Each further
one is a process, since a game's Python holds the interpreter's lock.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

import torch

from repro.ops.backend import Engine, one_thread
from repro.stopping import Stopped
from repro.study.cohorts import memory_budget
from repro.study.plan import Job, Plan
from repro.study.process import WorkerProcess
from repro.study.progress import Display, Progress
from repro.study.training import WAIT_SECONDS, train_cohort
from repro.train.trainer import Context, Every, OnEpoch

WORTH_A_PROCESS_SECONDS = 3.0  # of work for each; one takes about half that to start
_PROCESS_BYTES = 600_000_000
_REPORT_SECONDS = 0.5
_SHARE_TO_TRUST = 0.02  # before this much is done, the plan's estimate is the better one


@dataclass(eq=False)
class _Task:
    job: Job
    steps_done: int = 0
    finished: bool = False

    def count(self, steps: int) -> None:
        self.steps_done += steps


def execute(
    plans: Sequence[Plan],
    devices: Sequence[torch.device],
    display: Display,
    on_epoch: Mapping[str, OnEpoch] | None = None,
    every: Every | None = None,
) -> None:
    """On any exception, Ctrl-C included, the workers save and stop before it goes on."""
    tasks = [[_Task(job) for job in plan.jobs] for plan in plans]
    queue = _Queue([task for own in tasks for task in own], devices)

    def context_of(task: _Task, engine: Engine) -> Context:
        context = Context(engine, task.job.store, queue.stop, task.count, threads=queue.threads)
        if task.job.is_pretraining:
            return context
        logs = (on_epoch or {}).get(task.job.study.name)
        return replace(context, on_epoch=logs, every=every or Every())

    def work(index: int) -> None:
        engine = Engine(devices[index], plans[0].engine.backend)
        if index == 0:
            _enter(engine)
            return queue.serve(
                lambda t: train_cohort(t.job.study, t.job.runs, context_of(t, engine))
            )
        with closing(WorkerProcess(engine)) as process:
            if process.wait_until_ready(queue.is_spent):
                queue.serve(lambda task: process.train(task.job, context_of(task, engine)))

    with one_thread(), ThreadPoolExecutor(queue.workers) as pool:
        try:
            workers = [pool.submit(work, index) for index in range(queue.workers)]
            for plan, own in zip(plans, tasks, strict=True):
                with display(plan.study.name, plan.runs) as show:
                    _watch(plan, own, workers, queue, show)
                plan.store.tidy()
        finally:
            queue.close()
    for store in {plan.store.pretrained for plan in plans}:
        store.tidy()


def _enter(engine: Engine) -> None:
    # Both are kept for each thread.
    torch.set_num_threads(1)
    if engine.device.type == "cuda":
        torch.cuda.set_device(engine.device)


class _Queue:
    """Hands out tasks in order, as far as they fit in memory together."""

    def __init__(self, tasks: Sequence[_Task], devices: Sequence[torch.device]) -> None:
        self.stop, self.changed = threading.Event(), threading.Condition()
        self._waiting, self._running = deque(tasks), list[_Task]()
        self._cores, self._budget, most = len(devices), float("inf"), len(devices)
        if devices[0].type == "cpu":
            self._budget = memory_budget(devices[0])
            most = min(most, int(self._budget / _PROCESS_BYTES))
        worth = 1 + int(
            sum(task.job.seconds for task in tasks) // (WORTH_A_PROCESS_SECONDS or 1e-9)
        )
        self.workers = max(1, min(most, len(tasks), worth))

    def threads(self) -> int:
        """Cores that no worker needs go to the kernels of those that still train."""
        busy = len(self._running) + len(self._waiting)
        return max(1, self._cores // max(1, min(busy, self.workers)))

    def is_spent(self) -> bool:
        return self.stop.is_set() or not self._waiting

    def serve(self, train: Callable[[_Task], bool]) -> None:
        while task := self._take():
            try:
                task.finished = train(task)
                # What another command holds goes last, and is then waited for.
                if not task.finished and not self._waiting:
                    self.stop.wait(WAIT_SECONDS)
            except Stopped:
                return
            finally:
                with self.changed:
                    self._running.remove(task)
                    self._waiting += [] if task.finished else [task]
                    self.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.stop.set()
            self.changed.notify_all()

    def _take(self) -> _Task | None:
        def has_room() -> bool:
            tasks = [*self._running, self._waiting[0]]
            needed = sum(task.job.memory + _PROCESS_BYTES for task in tasks)
            return not self._running or needed <= self._budget

        with self.changed:
            self.changed.wait_for(lambda: self.is_spent() or has_room())
            if self.is_spent():
                return None
            self._running.append(self._waiting.popleft())
            return self._running[-1]


def _watch(
    plan: Plan,
    tasks: Sequence[_Task],
    workers: Sequence[Future[None]],
    queue: _Queue,
    show: Callable[[Progress], None],
) -> None:
    """Until the plan's tasks are finished. It raises what any worker does."""
    started, total = time.monotonic(), sum(task.job.seconds for task in tasks)

    def share_done() -> float:
        shares = (1 if t.finished else min(t.steps_done / max(t.job.steps, 1), 1) for t in tasks)
        return sum(s * t.job.seconds for s, t in zip(shares, tasks, strict=True)) / (total or 1)

    before = share_done()
    while not all(task.finished for task in tasks):
        with queue.changed:
            queue.changed.wait(_REPORT_SECONDS)
        for worker in workers:
            if worker.done():
                worker.result()
        share, spent = share_done(), time.monotonic() - started
        whole = spent / (share - before) if share - before > _SHARE_TO_TRUST else plan.seconds
        done = (task.job for task in tasks if task.finished and not task.job.is_pretraining)
        if (runs := sum(len(job.runs) for job in done)) < plan.runs:
            show(Progress(runs, share, whole * (1 - share)))
    if tasks:
        show(Progress(plan.runs, 1, 0))
