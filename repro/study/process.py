"""A worker in a process of its own, which cannot outlive the one that started it.

It is a fresh interpreter that never imports the caller's script, so that needs no guard.
"""

import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, Pipe
from typing import Any

import torch

from repro.errors import ReproError
from repro.ops.backend import Engine, choose_engine
from repro.stopping import Stopped
from repro.study.allocator import keep_freed_memory
from repro.study.plan import Job
from repro.study.training import train_cohort
from repro.train.trainer import Context, Every

_POLL_SECONDS = 0.05
# A terminal and Slurm signal every process. The parent says when to stop, or dies.
_START = f"""
import signal, sys
for name in signal.SIGINT, signal.SIGTERM, signal.SIGUSR2:
    signal.signal(name, signal.SIG_IGN)
from {__name__} import main
main(int(sys.argv[1]))
"""


class WorkerProcess:
    def __init__(self, engine: Engine) -> None:
        self._link, theirs = Pipe()
        self._device, self._is_ready = engine.device, False
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self._link.send((engine, logging.getLogger("repro").getEffectiveLevel()))

    def wait_until_ready(self, give_up: Callable[[], bool]) -> bool:
        while not self._is_ready and not give_up():
            self._is_ready = self._next()[0] == "ready"
        return self._is_ready

    def train(self, job: Job, context: Context) -> bool:
        """As `train_cohort`."""
        options = context.on_epoch is not None, context.every
        self._send("job", pickle.dumps((job, *options)))
        told: object = None
        while True:
            if told != (told := (context.stop.is_set(), context.threads())):
                self._send("state", *told)
            match self._next():
                case "steps", steps:
                    context.on_steps(steps)
                case "epoch", index, number, row if context.on_epoch:
                    context.on_epoch(job.runs[index], number, row)
                case "done", finished:
                    return bool(finished)

    def close(self) -> None:
        """If it is training, it saves first."""
        self._link.close()
        if not self._is_ready:
            self._process.kill()
        self._process.wait()

    def _send(self, *message: object) -> None:
        with suppress(OSError):  # its death is met on reading
            self._link.send(message)

    def _next(self) -> tuple[Any, ...]:
        try:
            message: tuple[Any, ...] = (
                self._link.recv() if self._link.poll(_POLL_SECONDS) else ("",)
            )
        except (EOFError, OSError) as error:
            status = self._process.wait()
            raise ReproError(f"the worker for {self._device} ended with status {status}") from error
        if message[0] == "log":
            logging.getLogger(message[1].name).handle(message[1])
        if message[0] == "error":
            raise message[1]
        return message


class _Child:
    def __init__(self, link: Connection) -> None:
        self._link, self._stop, self._threads = link, threading.Event(), 1
        self._jobs: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def put_nowait(self, record: logging.LogRecord) -> None:
        """As a queue for `QueueHandler`."""
        self._tell("log", record)

    def serve(self) -> None:
        try:
            wanted, level = self._link.recv()
            logging.getLogger("repro").addHandler(QueueHandler(self))  # type: ignore[arg-type]
            logging.getLogger("repro").setLevel(level)
            threading.Thread(target=self._listen, daemon=True).start()
            torch.set_num_threads(1)
            engine = choose_engine(wanted.device, wanted.backend)
            self._tell("ready")
            while job := self._jobs.get():
                self._tell("done", self._train(engine, *pickle.loads(job)))
        except (ReproError, OSError, Stopped) as error:
            self._tell("error", error)
        except Exception:
            self._tell("error", RuntimeError(f"a worker failed:\n{traceback.format_exc()}"))

    def _train(self, engine: Engine, job: Job, logs: bool, every: Every) -> bool:
        context = Context(
            engine,
            job.store,
            self._stop,
            lambda steps: self._tell("steps", steps),
            (lambda run, *row: self._tell("epoch", job.runs.index(run), *row)) if logs else None,
            every,
            lambda: self._threads,
        )
        return train_cohort(job.study, job.runs, context)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                match self._link.recv():
                    case "job", job:
                        self._jobs.put(job)
                    case "state", stop, threads:
                        self._threads = threads
                        if stop:
                            self._stop.set()
        self._stop.set()
        self._jobs.put(None)

    def _tell(self, *message: object) -> None:
        with suppress(OSError):  # the parent has gone, which `_listen` sees to
            self._link.send(message)


def main(descriptor: int) -> None:
    keep_freed_memory()
    _Child(Connection(descriptor)).serve()
    sys.stdout.flush()
    os._exit(0)  # unloading torch takes half a second, for which the parent would wait
