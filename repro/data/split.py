"""Which pictures train and which evaluate, and how often. It depends on no design choice."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from repro.data.world import World
from repro.errors import InputError, some_of
from repro.ops.episodes import Categories
from repro.ops.uniform import make_keys, purpose_of, uniform_reference

log = logging.getLogger(__name__)

TRAINING_SHARE = 0.8
PAIR = 2  # pictures that a category must hold out, for the target to be another than the sender's
FEWEST_GROUPINGS = 100  # of the held-out pictures, for the real one to stand out at the 1% level

Rule = Literal["parity", "necessary", "none"]


class Split(NamedTuple):
    is_base: Tensor  # [R, C]
    training: Categories  # base categories only
    evaluation: Categories  # all categories, uniformly


def draw_split(
    seeds: list[int],
    world: World,
    device: torch.device,
    rule: Rule = "parity",
    zipf: bool = False,
    pairs: bool = False,
) -> Split:
    """With `zipf`, the base categories get drawn ranks, and are targets in proportion to 1/rank.

    With `pairs`, even the smallest category holds out two pictures.
    """
    distinct, of_run = torch.tensor(seeds, device=device).unique(return_inverse=True)
    R, C, M = len(seeds), len(world.sizes), max(world.sizes)
    keys = make_keys(distinct.tolist(), device)
    step = torch.zeros((), dtype=torch.int64, device=device)
    u = uniform_reference(keys, step, purpose_of("split"), 1 + C * M)
    is_base = base_categories(world, rule).to(device)[(u[of_run, 0] * C).long()]

    sizes, places = torch.tensor(world.sizes, device=device), torch.arange(M, device=device)
    exists = places < sizes[:, None]
    lots = u[:, 1:].unflatten(1, (C, M)) * (world.trained is None)  # a user's split is in order
    order = lots.where(exists, 1).argsort(dim=2, stable=True)
    shuffled = ((sizes.cumsum(0) - sizes)[:, None] + order * exists).int()[of_run]
    backwards = shuffled.gather(2, (sizes[:, None] - 1 - places).clamp(min=0).expand(R, C, M))
    trained = (is_base * _trained(world).to(device).minimum(sizes - PAIR * pairs)).int()

    def pool(weights: Tensor, members: Tensor, sizes: Tensor) -> Categories:
        return Categories(weights, weights[:, None].repeat(1, C, 1), members, sizes)

    training = pool(is_base.float(), shuffled, trained)
    if zipf:
        lots = uniform_reference(keys, step + 1, purpose_of("split"), C)[of_run].where(is_base, 1)
        ranks = 1 + lots.argsort(dim=1, stable=True).argsort(dim=1)
        training = training._replace(target_weights=is_base / ranks)
    everything = torch.ones(R, C, device=device)
    return Split(is_base, training, pool(everything, backwards, sizes.int() - trained))


def base_categories(world: World, rule: Rule) -> Tensor:
    """[C, C] the base categories, for each category that a seed may draw."""
    meanings = torch.tensor(world.meanings)
    count, attributes = meanings.shape
    if world.trained is not None:
        return (_trained(world) > 0).expand(count, count)
    if rule == "none" or attributes == 1:  # one attribute has no combinations to hold out
        return torch.ones(count, count, dtype=torch.bool)
    if rule == "parity":
        # Any larger modulus would keep some of the other attributes' values out of training.
        checksums = meanings.sum(1) % (meanings.amax(0).min() + 1)
        return checksums == checksums[:, None]
    distances = (meanings != meanings[:, None]).sum(2)
    return distances <= distances.sort(1).values[:, max(1, (count - 1) // 2), None]


def require_possible(world: World, rule: Rule, pairs: bool = False) -> None:
    """For every seed."""
    _require_held_out(world, PAIR if pairs else 1)
    if world.trained is not None:
        if rule == "necessary":
            raise InputError('these pictures have their own split, so cannot take "necessary"')
        if sum(map(bool, world.trained)) < 2:
            raise InputError("these pictures' own split trains on fewer than two categories")
        return
    base, meanings = base_categories(world, rule), torch.tensor(world.meanings)
    advice = 'split = "none" trains on every category'
    if base.sum(1).min() < 2:
        raise InputError(f'split = "{rule}" could leave only one category to train on; {advice}')
    for column, (name, values) in zip(meanings.T, world.attributes.items(), strict=True):
        trained = base.float() @ torch.nn.functional.one_hot(column).float()
        if trained.min() == 0:
            unseen = values[int(trained.amin(0).argmin())]
            raise InputError(f'split = "{rule}" could never train on {name} {unseen}; {advice}')
    differs = meanings != meanings[:, None]
    for index, name in enumerate(world.attributes if rule == "necessary" else []):
        minimal_pairs = (differs[..., index] & (differs.sum(2) == 1)).float()
        if ((base.float() @ minimal_pairs) * base).sum(1).min() == 0:
            raise InputError(
                f'split = "necessary" could leave no two categories that differ in {name} alone; '
                f"{advice}"
            )


def groupings(sizes: Sequence[int]) -> float:
    """The ways to sort pictures into nameless groups of these sizes.

    >>> round(groupings([2, 2])), round(groupings([5, 5])), round(groupings([2, 3]))
    (3, 126, 10)
    """
    repeats = sum(math.lgamma(1 + n) for n in [*sizes, *Counter(sizes).values()])
    return math.exp(min(math.lgamma(1 + sum(sizes)) - repeats, 100))


def warn_if_untestable(world: World, rule: Rule) -> None:
    held = torch.tensor(world.sizes) - base_categories(world, rule) * _trained(world)
    if groupings(held[held.sum(1).argmin()].tolist()) < FEWEST_GROUPINGS:
        log.warning(
            "So few pictures are held out that success cannot be told from luck, and no run will "
            "count as converged. Two categories need 23 pictures each, and three need 13."
        )


def _trained(world: World) -> Tensor:
    """[C] how many of a category's pictures train, if it is a base one."""
    if world.trained is not None:
        return torch.tensor(world.trained)
    return (TRAINING_SHARE * torch.tensor(world.sizes).double()).round().long()


def _require_held_out(world: World, fewest: int) -> None:
    held = (torch.tensor(world.sizes) - _trained(world)).tolist()
    if few := [f"{world.label(c)} has {n}" for c, n in enumerate(held) if n < fewest]:
        remedy = ", which takes 8 in all" if world.trained is None else " in val or test"
        raise InputError(
            f"to be judged, each category needs {fewest} held-out pictures{remedy}: {some_of(few)}"
        )
