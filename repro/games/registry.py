"""Every game, under the name that study files use."""

from typing import Any

from repro.games.protocol import Game
from repro.games.signaling.game import SignalingGame

GAMES: dict[str, Game[Any]] = {"signaling": SignalingGame()}
