"""A study that trains in a moment."""

import time

from repro.records.store import Store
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


def outcomes(folder):
    return {record.id: record.outcome for record in Store(folder).records()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
