"""Carries out a plan on one device.

Workers are threads: the kernels release Python's lock, the pictures are shared, and nothing can
outlive the command.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import torch

from repro.games.protocol import OnEpoch, Stopped, Workshop
from repro.ops.backend import Engine, one_thread
from repro.study.plan import Plan
from repro.study.progress import Progress

_REPORT_SECONDS = 0.5
_SHARE_TO_TRUST = 0.02  # before this much is done, the plan's estimate is the better one


def execute(
    plan: Plan,
    on_progress: Callable[[Progress], None] = lambda _: None,
    on_epoch: OnEpoch | None = None,
    messages_every: int | None = None,
) -> None:
    """On any exception, Ctrl-C included, the other workers save and stop before it goes on."""
    stop, started = threading.Event(), time.monotonic()
    steps_done, finished = [0] * len(plan.jobs), [False] * len(plan.jobs)

    def do(index: int, patient: bool) -> int | None:
        """Returns the index if the job must be tried again."""

        def count(steps: int) -> None:
            steps_done[index] += steps

        workshop = Workshop(plan.engine, plan.store, stop, count, on_epoch, messages_every)
        while not plan.jobs[index].work(workshop):
            if not patient:
                return index
            if stop.wait(_REPORT_SECONDS):
                raise Stopped
        steps_done[index], finished[index] = plan.jobs[index].steps, True
        return None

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
            pending = {pool.submit(do, index, False) for index in range(len(plan.jobs))}
            while pending:
                done, pending = wait(pending, _REPORT_SECONDS, FIRST_EXCEPTION)
                # What another command holds goes last, and is then waited for.
                held = (future.result() for future in done)
                pending |= {pool.submit(do, index, True) for index in held if index is not None}
                on_progress(progress())
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    plan.store.tidy()


def _start_worker(engine: Engine) -> None:
    # Both are kept for each thread.
    torch.set_num_threads(1)
    if engine.device.type == "cuda":
        torch.cuda.set_device(engine.device)
