"""Measures in bits of a naming system, P(word | chip) as [chips, words]. No chip is likelier."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from scipy.special import entr, softmax

from repro.language.colour import chips
from repro.language.corpus import Floats

_PERCEPTUAL_VARIANCE = 64


@cache
def meanings() -> Floats:
    """What each chip stands for: a distribution over the chips that look like it."""
    return np.asarray(softmax(-(chips.distances() ** 2) / (2 * _PERCEPTUAL_VARIANCE), axis=1))


def complexity(system: Floats) -> float:
    return _information(system / chips.COUNT)


def informativeness(system: Floats) -> float:
    return _information(meanings().T @ system / chips.COUNT)


def measures(system: Floats) -> dict[str, Any]:
    """A rotation leaves the complexity as it is."""
    system = system[:, system.any(0)]
    return {
        "complexity": complexity(system),
        "informativeness": informativeness(system),
        "rotated_informativeness": [informativeness(system[order]) for order in chips.rotations()],
    }


@cache
def centroid_accuracy(words: int, percentile: int) -> float:
    """Of Ward's clusters as words, if the Listener takes the chip nearer to the word's centre."""
    points, allowed = chips.points(), chips.far_enough(percentile)
    clusters = fcluster(linkage(points, "ward"), words, "maxclust")
    away = cdist([points[clusters == own].mean(0) for own in clusters], points)
    wins = (np.sign(away - away.diagonal()[:, None]) + 1) / 2
    return float(((wins * allowed).sum(1) / allowed.sum(1)).mean())


def _information(joint: Floats) -> float:
    nats = entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()
    return max(0.0, float(nats / math.log(2)))
