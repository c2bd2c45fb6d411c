"""repro from Python. docs/python.md is its manual; other modules may change without notice."""

from repro.analysis.scores import Scores
from repro.api.agents import Agents, load_agents
from repro.api.languages import analyze, score
from repro.api.sampler import FusedSpeaker, Messages
from repro.api.studies import load_runs, run_study
from repro.errors import InputError, ReproError

__all__ = [
    "Agents",
    "FusedSpeaker",
    "InputError",
    "Messages",
    "ReproError",
    "Scores",
    "analyze",
    "load_agents",
    "load_runs",
    "run_study",
    "score",
]
