"""repro from Python. Its manuals are docs/python.md and games.md; other modules may change."""

from repro.agents import (
    Affine,
    Baseline,
    Categories,
    Choose,
    Chosen,
    Classify,
    Compare,
    Draw,
    Guess,
    Layer,
    Linear,
    Lookup,
    Message,
    Part,
    PatchEncoder,
    PictureEncoder,
    Receiver,
    Sender,
    SlowCopy,
    Weight,
)
from repro.analysis.scores import Scores
from repro.api.agents import Agents, load_agents
from repro.api.languages import analyze, score
from repro.api.sampler import FusedSpeaker, Messages
from repro.api.studies import load_runs, run_study
from repro.errors import InputError, ReproError
from repro.train import Adam, Evaluation, Game, Need, PerRun, RMSProp, Settings

__all__ = [
    "Adam",
    "Affine",
    "Agents",
    "Baseline",
    "Categories",
    "Choose",
    "Chosen",
    "Classify",
    "Compare",
    "Draw",
    "Evaluation",
    "FusedSpeaker",
    "Game",
    "Guess",
    "InputError",
    "Layer",
    "Linear",
    "Lookup",
    "Message",
    "Messages",
    "Need",
    "Part",
    "PatchEncoder",
    "PerRun",
    "PictureEncoder",
    "RMSProp",
    "Receiver",
    "ReproError",
    "Scores",
    "Sender",
    "Settings",
    "SlowCopy",
    "Weight",
    "analyze",
    "load_agents",
    "load_runs",
    "run_study",
    "score",
]
