"""Which objects a seed holds out, and which it is evaluated on."""

import numpy as np
from numpy.typing import NDArray

from repro.data.objects.objects import Objects
from repro.errors import InputError
from repro.games.objects.settings import ObjectsSettings
from repro.language.corpus import Integers

Mask = NDArray[np.bool_]


def held_out_by(s: ObjectsSettings, objects: Objects, seed: int) -> Mask:
    """It depends on nothing else, so that all of a seed's cells, and a teacher, share it."""
    rng = np.random.default_rng(seed)
    if objects.is_held_out is not None:
        if s.split != "objects":
            raise InputError(f'the data has a split of its own, so split cannot be "{s.split}"')
        return objects.is_held_out
    if s.split == "combinations":
        return _combinations(objects, s.held_out, rng)
    groups = np.arange(len(objects.codes)) if s.split == "objects" else objects.classes
    assert groups is not None
    count = groups.max() + 1
    wanted = max(round(count * s.held_out), s.split == "classes" and s.held_out > 0)
    if wanted >= count:
        raise InputError(
            f"held_out = {s.held_out} leaves none of the {count} {s.split} to train on"
        )
    return np.asarray(rng.permutation(count) < wanted)[groups]


def evaluated(is_held_out: Mask, most: int, seed: int) -> Integers:
    """The rows of a sample, in which each side has half if it can."""
    rng = np.random.default_rng([seed, 1])
    small, large = sorted(map(np.flatnonzero, (is_held_out, ~is_held_out)), key=len)
    few = rng.choice(small, min(len(small), most // 2), replace=False)
    rest = rng.choice(large, min(len(is_held_out), most) - len(few), replace=False)
    return np.sort(np.concatenate([few, rest]))


def _combinations(objects: Objects, share: float, rng: np.random.Generator) -> Mask:
    """Pairs of the first two attributes' values. Each value stays in some pair that trains."""
    if objects.codes.shape[1] < 2:
        raise InputError('split = "combinations" needs two attributes that are categories')
    values = objects.schema.values[1]
    pairs, pair_of = np.unique(objects.codes[:, :2] @ [values, 1], return_inverse=True)
    first, second = np.divmod(pairs, values)
    firsts, seconds = np.bincount(first), np.bincount(second)
    is_held_out, left = np.zeros(len(pairs), bool), max(round(len(pairs) * share), share > 0)
    for pair in rng.permutation(len(pairs)):
        if left and firsts[first[pair]] > 1 and seconds[second[pair]] > 1:
            is_held_out[pair], left = True, left - 1
            firsts[first[pair]] -= 1
            seconds[second[pair]] -= 1
    if left:
        raise InputError(f"held_out = {share} of the combinations would leave some value unseen")
    return is_held_out[pair_of]
