"""The game protocol, and the one trainer."""

from repro.train.game import Evaluation, Game, Need
from repro.train.optimisers import Adam, RMSProp
from repro.train.settings import PerRun, Settings

__all__ = ["Adam", "Evaluation", "Game", "Need", "PerRun", "RMSProp", "Settings"]
