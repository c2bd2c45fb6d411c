"""A study that trains in a moment."""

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
