"""The information bottleneck: the most informativeness that each complexity allows."""

from functools import cache
from typing import NamedTuple

import numpy as np

from repro.language.colour import chips, naming
from repro.language.corpus import Floats

_BETAS = 1 + np.geomspace(1024, 0.001, 200)
_MOST_ITERATIONS, _SETTLED = 300, 1e-6
_UNUSED, _SAME = 1e-9, 1e-9
_LEAST = 1e-30


class Bound(NamedTuple):
    """The optimum at each beta, from the largest."""

    betas: Floats
    complexity: Floats
    informativeness: Floats

    def inefficiency(self, complexity: float, informativeness: float) -> float:
        """The distance to the bound, whose points are joined by lines."""
        points = np.column_stack([[*self.complexity, 0], [*self.informativeness, 0]])
        offsets, sides = [complexity, informativeness] - points[:-1], np.diff(points, axis=0)
        along = ((offsets * sides).sum(1) / ((sides**2).sum(1) + _LEAST)).clip(0, 1)
        return float(np.linalg.norm(offsets - along[:, None] * sides, axis=1).min())

    def epsilon(self, complexity: float, informativeness: float) -> float:
        """Zaslavsky et al.'s: the least excess of the objective over its optimum, over beta."""
        excess = (complexity - self.complexity) / self.betas
        return float((excess - informativeness + self.informativeness).min())


@cache
def bound() -> Bound:
    """From a word for each chip, with each solution carried down to the next beta."""
    system, found = np.eye(chips.COUNT), []
    for beta in _BETAS:
        system = _settled(system, beta)
        found.append((naming.complexity(system), naming.informativeness(system)))
    return Bound(_BETAS, *np.array(found).T)


def _settled(system: Floats, beta: float) -> Floats:
    meanings, before = naming.meanings(), -np.inf
    for _ in range(_MOST_ITERATIONS):
        shares = system.sum(0)
        meant = (system / shares).T @ meanings
        # The divergence, less each chip's own entropy, which no word changes.
        logits = np.log(shares) + beta * (meanings @ np.log(meant + _LEAST).T)
        top = logits.max(1, keepdims=True)
        system = np.exp(np.maximum(logits - top, np.log(_LEAST)))
        totals = system.sum(1, keepdims=True)
        system /= totals
        if (objective := (top + np.log(totals)).mean()) - before < _SETTLED:
            break
        before = objective
    return _merged(system, meant)


def _merged(system: Floats, meant: Floats) -> Floats:
    """Words that have come to mean the same are one, which makes later iterations cheap."""
    roots = np.sqrt(meant)
    first_alike = (roots @ roots.T > 1 - _SAME).argmax(1)
    merged = system @ np.eye(len(meant))[first_alike]
    return np.asarray(merged[:, merged.sum(0) > _UNUSED])
