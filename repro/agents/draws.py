"""A game's randomness."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from repro.agents.shapes import require_shape
from repro.errors import InputError
from repro.ops.choose import gumbel_noise
from repro.ops.episodes import Categories, Episodes, sample_episodes
from repro.ops.native import Backend
from repro.ops.rows import distinct
from repro.ops.uniform import purpose_of, uniform

_purpose_of = lru_cache(maxsize=1024)(purpose_of)


class Draw:
    """`draw("name")` is the stream of that purpose, for each run at this step.

    A name that is used again within one call of a game's method gives fresh numbers.
    """

    __slots__ = "_method", "_name", "_uses", "backend", "keys", "seeds", "step"

    def __init__(
        self, keys: Tensor, step: Tensor, seeds: Sequence[int], backend: Backend, method: str = ""
    ) -> None:
        self.keys, self.step, self.seeds, self.backend = keys, step, seeds, backend
        self._method, self._name = method, ""
        self._uses: dict[str, int] = {}

    def __call__(self, name: str) -> "Draw":
        named = Draw(self.keys, self.step, self.seeds, self.backend, self._method)
        named._name, named._uses = name, self._uses
        return named

    def uniform(self, *shape: int) -> Tensor:
        """[runs, *shape] in [0, 1)."""
        numbers = uniform(self.keys, self.step, self._purpose(), math.prod(shape), self.backend)
        return numbers if len(shape) == 1 else numbers.view(-1, *shape)

    def normal(self, *shape: int) -> Tensor:
        inside = self.uniform(*shape).double().add_(2.0**-25)
        return torch.special.ndtri(inside).float()  # type: ignore[no-any-return]

    def gumbel(self, *shape: int) -> Tensor:
        return gumbel_noise(self.uniform(*shape))

    def integers(self, count: int | Tensor, *shape: int) -> Tensor:
        """From 0 to `count` - 1."""
        return self.uniform(*shape).double().mul_(count).long()

    def distinct(self, counts: Tensor, number: int) -> Tensor:
        """[runs, batch, number] different integers below each of `counts` [runs, batch]."""
        require_shape("the counts", counts, self.keys.shape[0], "batch")
        return distinct(self.uniform(counts.shape[1], number), counts, self.backend)

    def permutation(self, count: int) -> Tensor:
        return self.uniform(count).argsort(dim=1, stable=True)

    def rows(self, table: Tensor, count: int) -> Tensor:
        """[runs, count, ...] from each run's own table [runs, rows, ...], with replacement."""
        others = table.shape[2:]
        require_shape("a table of rows", table, self.keys.shape[0], "rows", *others)
        if table.shape[1] == 0:
            raise InputError("there are no rows to draw from")
        picked = self.integers(table.shape[1], count, *[1] * len(others))
        return table.gather(1, picked.expand(-1, -1, *others))

    def episodes(self, pool: Categories, batch: int, distractors: int) -> Episodes:
        """For each: an original, a target of the same category, and distractors of others."""
        stream = self.keys, self.step, self._purpose()
        return sample_episodes(*stream, pool, batch, distractors, self.backend)

    def _purpose(self) -> int:
        if not self._name:
            raise InputError('a draw needs a purpose, as in draw("symbols")')
        earlier = self._uses.get(self._name, 0)
        self._uses[self._name] = earlier + 1
        return _purpose_of(self._name, self._method, earlier)
