"""The categories that a game is about."""

from typing import NamedTuple

from repro.errors import some_of


class World(NamedTuple):
    """Pictures are numbered in order of category."""

    attributes: dict[str, list[str]]  # each attribute's values
    meanings: list[tuple[int, ...]]  # each category's value of each attribute
    sizes: list[int]  # each category's number of pictures
    trained: list[int] | None = None  # how many of those, the first, the user's own split trains on

    @property
    def description(self) -> str:
        attributes = " and ".join(
            f"{name} ({some_of(own)})" for name, own in self.attributes.items()
        )
        split = ", with their own split" * (self.trained is not None)
        return f"{sum(self.sizes)} pictures by {attributes}{split}."

    def label(self, category: int) -> str:
        pairs = zip(self.attributes.values(), self.meanings[category], strict=True)
        return " ".join(values[index] for values, index in pairs)
