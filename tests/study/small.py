"""A study that trains in a moment."""

import threading
import time
from contextlib import contextmanager

from repro.records.store import Store
from repro.study import workers
from repro.study.assignment import Assignment
from repro.study.process import WorkerProcess
from tests.conftest import CPU
from tests.games.signaling.small import SMALL

SETTINGS = "\n".join(f"{key} = {value!r}" for key, value in SMALL.items())
STUDY = f"""
name = "small"
game = "signaling"
profile = "quick"
seeds = 2

[settings]
{SETTINGS}

[axes]
pretraining = ["none", "category"]
baseline = [false, true]
"""


def write_study(folder, text=STUDY):
    path = folder / "study.toml"
    path.write_text(text)
    return path


def enrol(assignment):
    with assignment.enrolled():
        pass


def outcomes(folder):
    return {record.id: record.outcome for record in Store(folder).records()}


@contextmanager
def two_processes(monkeypatch):
    """However short the study, a second process starts, and takes the first cohort."""
    begun, train = threading.Event(), WorkerProcess.train
    with monkeypatch.context() as patch:
        patch.setattr(Assignment, "devices", lambda _: [CPU, CPU])
        patch.setattr(workers, "WORTH_A_PROCESS_SECONDS", 0)
        patch.setattr(workers, "_enter", lambda _: begun.wait(120))
        patch.setattr(WorkerProcess, "train", lambda *a: begun.set() or train(*a))
        yield
    assert begun.is_set()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
