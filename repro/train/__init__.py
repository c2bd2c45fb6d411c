"""The game protocol, and the one trainer."""

from repro.settings import PerRun, Settings
from repro.train.game import Evaluation, Game, Need
from repro.train.optimisers import Adam, RMSProp

__all__ = ["Adam", "Evaluation", "Game", "Need", "PerRun", "RMSProp", "Settings"]
