"""The built-in games, under the names that study files use."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

from repro.games.colour.settings import ColourSettings
from repro.games.objects.settings import ObjectsSettings
from repro.games.signaling.settings import SignalingSettings
from repro.games.word_order.settings import WordOrderSettings
from repro.games.zipf.settings import UntrainedSettings, ZipfSettings
from repro.settings import BareSettings

if TYPE_CHECKING:
    from repro.train import Game


class BuiltIn(NamedTuple):
    settings: type[BareSettings]
    place: str  # of the game itself, which takes seconds to import

    def load(self) -> "type[Game]":
        game: type[Game] = pkgutil.resolve_name(f"repro.games.{self.place}")
        return game


GAMES = {
    "signaling": BuiltIn(SignalingSettings, "signaling.game:Signaling"),
    "zipf": BuiltIn(ZipfSettings, "zipf.game:Zipf"),
    "zipf-untrained": BuiltIn(UntrainedSettings, "zipf.untrained:Untrained"),
    "objects": BuiltIn(ObjectsSettings, "objects.game:ObjectsGame"),
    "compositionality": BuiltIn(ObjectsSettings, "compositionality:Compositionality"),
    "colour": BuiltIn(ColourSettings, "colour.game:Colour"),
    "word-order": BuiltIn(WordOrderSettings, "word_order.game:WordOrder"),
}
