"""The built-in games, under the names that study files use."""

from repro.games.colour import Colour
from repro.games.compositionality import Compositionality
from repro.games.objects.game import ObjectsGame
from repro.games.signaling.game import Signaling
from repro.games.word_order import WordOrder
from repro.games.zipf.game import Zipf
from repro.games.zipf.untrained import Untrained
from repro.train import Game

GAMES: dict[str, type[Game]] = {
    game.built_in: game
    for game in (Signaling, Zipf, Untrained, ObjectsGame, Compositionality, Colour, WordOrder)
}
