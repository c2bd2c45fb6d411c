"""Which objects a seed holds out, and which it is evaluated on."""

import numpy as np
from numpy.typing import NDArray

from repro.data.objects.objects import Objects
from repro.errors import InputError
from repro.games.objects.settings import ObjectsSettings
from repro.language.corpus import Floats, Integers

Mask = NDArray[np.bool_]


def held_out_by(s: ObjectsSettings, objects: Objects, seed: int) -> Mask:
    """All of a seed's cells share it, and so does a teacher."""
    is_held_out, classes = _chosen(s, objects, seed), objects.classes
    if objects.looks is not None:  # or agents would have trained on a held-out input
        is_held_out = (np.bincount(objects.looks, is_held_out) > 0)[objects.looks]
    if is_held_out.all():
        raise InputError("every object is held out, or looks the same as one that is")
    if classes is None or (s.task, s.target) != ("discriminate", "class"):
        return is_held_out
    # A class's last object would have to be its own target.
    trained = np.bincount(classes, ~is_held_out)
    return np.asarray(is_held_out | (trained[classes] == 1))


def _chosen(s: ObjectsSettings, objects: Objects, seed: int) -> Mask:
    rng = np.random.default_rng(seed)
    if objects.is_held_out is not None:
        if s.split != "objects":
            raise InputError(f'the data has a split of its own, so split cannot be "{s.split}"')
        return objects.is_held_out
    if s.split == "combinations":
        return _combinations(objects, s.held_out, rng)
    inputs = np.arange(len(objects.codes)) if objects.looks is None else objects.looks
    groups = inputs if s.split == "objects" else objects.classes
    assert groups is not None
    count = groups.max() + 1
    wanted = max(round(count * s.held_out), s.split == "classes" and s.held_out > 0)
    if wanted >= count:
        raise InputError(
            f"held_out = {s.held_out} leaves none of the {count} {s.split} to train on"
        )
    return np.asarray(rng.permutation(count) < wanted)[groups]


def evaluated(
    is_held_out: Mask, frequencies: Floats | None, most: int, seed: int
) -> tuple[Integers, Floats]:
    """A sample's rows, and how many objects each stands for.

    It is drawn evenly from those held out, the commonest that train, and the rest. A uniform
    sample would miss the few objects on which a mean by frequency rests.
    """
    rng, trained = np.random.default_rng([seed, 1]), np.flatnonzero(~is_held_out)
    common = 0
    if frequencies is not None:
        trained, common = trained[np.argsort(-frequencies[trained], kind="stable")], most // 3
    groups = filter(len, [np.flatnonzero(is_held_out), trained[:common], trained[common:]])
    strata, stands_for = sorted(groups, key=len), np.zeros(len(is_held_out))
    for done, stratum in enumerate(strata):
        count = min(len(stratum), most // (len(strata) - done))
        stands_for[rng.choice(stratum, count, replace=False)] = len(stratum) / count
        most -= count
    return np.flatnonzero(stands_for), stands_for[stands_for > 0]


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
