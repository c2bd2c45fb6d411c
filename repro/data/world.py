"""The categories that a game is about."""

from typing import NamedTuple


class World(NamedTuple):
    """Pictures are numbered in order of category."""

    attributes: dict[str, list[str]]  # each attribute's values
    meanings: list[tuple[int, ...]]  # each category's value of each attribute
    sizes: list[int]  # each category's number of pictures
    trained: list[int] | None = None  # how many of those, the first, the user's own split trains on

    def label(self, category: int) -> str:
        pairs = zip(self.attributes.values(), self.meanings[category], strict=True)
        return " ".join(values[index] for values, index in pairs)
