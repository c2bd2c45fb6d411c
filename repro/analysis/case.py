"""A language as each score sees it."""

from dataclasses import dataclass
from typing import NamedTuple

from repro.analysis.language import Language
from repro.analysis.request import Scoring
from repro.language.distances import Convention
from repro.language.items import Items


class Found(NamedTuple):
    value: float | None
    convention: str
    undefined: str = ""  # why, if it is

    @property
    def note(self) -> str:
        return self.convention if self.value is not None else f"undefined: {self.undefined}"


@dataclass(frozen=True)
class Case:
    language: Language
    items: Items  # the language's, or a resampling of them
    scoring: Scoring

    @property
    def usual(self) -> Convention:
        """Hamming's distance for categories, Euclid's for quantities, and Gower's for a mix."""
        quantities = self.language.quantities
        if len(quantities) == len(self.language.attributes):
            return Convention(meanings="euclidean", numbers=quantities)
        return Convention(meanings="gower", numbers=quantities) if quantities else Convention()

    @property
    def chosen(self) -> Convention:
        asked, usual = self.scoring, self.usual
        numbers = self.language.numbers if asked.meaning_distance else usual.numbers
        meanings = asked.meaning_distance or usual.meanings
        return Convention(asked.message_distance, meanings, asked.correlation, numbers)

    def which(self, sample: Items) -> str:
        is_all = sample is self.items
        return "all messages" if is_all else f"a seeded sample of {sample.total:,} messages"
