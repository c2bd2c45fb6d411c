"""Every game, under the name that study files use."""

from typing import Any

from repro.games.protocol import Game
from repro.games.signaling.game import SignalingGame
from repro.games.zipf.game import ZipfGame
from repro.games.zipf.untrained_game import UntrainedGame

GAMES: dict[str, Game[Any]] = {
    "signaling": SignalingGame(),
    "zipf": ZipfGame(),
    "zipf-untrained": UntrainedGame(),
}
