"""Carries out a plan on this machine.

Workers are threads: the kernels release Python's lock, the pictures are shared, and nothing can
outlive the command.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass

import torch

from repro.games.protocol import Workshop
from repro.ops.backend import Engine, one_thread
from repro.study.plan import Plan

_REPORT_SECONDS = 0.5
_SHARE_TO_TRUST = 0.02  # before this much is done, the plan's estimate is the better one


@dataclass(frozen=True)
class Progress:
    runs_done: int
    share_done: float
    seconds_left: float


def execute(plan: Plan, on_progress: Callable[[Progress], None] = lambda _: None) -> None:
    """On any exception, Ctrl-C included, the other workers save and stop before it goes on."""
    stop, started = threading.Event(), time.monotonic()
    steps_done, finished = [0] * len(plan.jobs), [False] * len(plan.jobs)

    def do(index: int) -> None:
        def count(steps: int) -> None:
            steps_done[index] += steps

        plan.jobs[index].work(Workshop(plan.engine, plan.store, stop, count))
        steps_done[index], finished[index] = plan.jobs[index].steps, True

    def progress() -> Progress:
        total = sum(job.steps * job.step_seconds for job in plan.jobs)
        spent = sum(n * job.step_seconds for n, job in zip(steps_done, plan.jobs, strict=True))
        share = min(spent / total, 1) if total else 1
        whole = (time.monotonic() - started) / share if share > _SHARE_TO_TRUST else plan.seconds
        runs = sum(job.runs for job, done in zip(plan.jobs, finished, strict=True) if done)
        return Progress(runs, share, whole * (1 - share))

    with one_thread():
        pool = ThreadPoolExecutor(plan.workers, initializer=_start_worker, initargs=(plan.engine,))
        try:
            pending = {pool.submit(do, index) for index in range(len(plan.jobs))}
            while pending:
                done, pending = wait(pending, _REPORT_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                on_progress(progress())
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _start_worker(engine: Engine) -> None:
    # Both are kept for each thread.
    torch.set_num_threads(1)
    if engine.device.type == "cuda":
        torch.cuda.set_device(engine.device)
