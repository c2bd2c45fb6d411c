"""Runs tasks in processes that cannot outlive this one.

Each GPU gets a process, since one thread's graph capture would fail on another's CUDA calls.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import NoReturn

from repro.errors import ReproError

log = logging.getLogger(__name__)

Task = Callable[[], object]


def in_processes(tasks: Sequence[tuple[str, Task]]) -> None:
    """Each task has a name. If one fails, or this is interrupted, the others save and stop."""
    spawn, level = multiprocessing.get_context("spawn"), log.getEffectiveLevel()
    children = [spawn.Process(target=_work, name=n, args=(n, task, level)) for n, task in tasks]
    running = {}
    try:
        for child in children:
            child.start()
            running[child.sentinel] = child
        while running:
            for sentinel in running.keys() & wait(list(running)):
                child = running.pop(sentinel)
                child.join()
                if child.exitcode != 0:
                    raise ReproError(f"the worker for {child.name} failed ({child.exitcode})")
    finally:
        for child in running.values():
            child.terminate()
        for child in running.values():
            child.join()


def log_to_stderr(level: int, prefix: str = "") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{prefix}%(message)s"))
    package = logging.getLogger("repro")
    package.handlers, package.propagate = [handler], False
    package.setLevel(level)


def _work(name: str, task: Task, level: int) -> None:
    log_to_stderr(level, f"[{name}] ")
    for passed_on in signal.SIGINT, signal.SIGUSR2:  # by the parent: Ctrl-C, and Slurm's warning
        signal.signal(passed_on, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        task()
    except (ReproError, OSError) as error:
        sys.exit(f"[{name}] error: {error}")


def _stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(1)


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
