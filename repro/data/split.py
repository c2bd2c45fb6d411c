"""Which pictures train and which evaluate. It depends on the seed alone."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.data.scenes import MEANINGS
from repro.ops.episodes import Population
from repro.ops.uniform import Purpose, make_keys, uniform_reference

TRAINING_SHARE = 0.8


class Split(NamedTuple):
    is_base: Tensor  # [R, C]
    training: Population  # base categories only, uniformly
    evaluation: Population  # all categories, uniformly


def draw_split(seeds: list[int], per_category: int, device: torch.device) -> Split:
    """Base categories are those at an even Hamming distance from one drawn category."""
    distinct, of_run = torch.tensor(seeds, device=device).unique(return_inverse=True)
    R, C = len(seeds), len(MEANINGS)
    keys = make_keys(distinct.tolist(), device)
    step = torch.zeros((), dtype=torch.int64, device=device)
    u = uniform_reference(keys, step, Purpose.SPLIT, 1 + C * per_category)

    meanings = torch.tensor(MEANINGS, device=device)
    seed_category = meanings[(u[of_run, 0] * C).long()]
    is_base = (meanings != seed_category[:, None]).sum(2) % 2 == 0

    first = torch.arange(C, device=device)[:, None] * per_category
    shuffled = (first + u[:, 1:].unflatten(1, (C, -1)).argsort(dim=2, stable=True)).int()[of_run]
    trained = (is_base * round(TRAINING_SHARE * per_category)).int()

    def population(weights: Tensor, members: Tensor, sizes: Tensor) -> Population:
        return Population(weights, weights[:, None].repeat(1, C, 1), members, sizes)

    return Split(
        is_base,
        population(is_base.float(), shuffled, trained),
        population(torch.ones(R, C, device=device), shuffled.flip(2), per_category - trained),
    )
