"""The batched distractor sampler."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.native import Backend, extension
from repro.ops.uniform import uniform_reference


class Categories(NamedTuple):
    """Each run's C categories, and how often each is drawn."""

    target_weights: Tensor  # [R, C]
    distractor_weights: Tensor  # [R, C, C] a row for each target; the diagonal is ignored
    members: Tensor  # [R, C, M] int32 picture indices
    sizes: Tensor  # [R, C] int32, how many of the M are in use


class Episodes(NamedTuple):
    categories: Tensor  # [R, B, 1 + K] target, distractors
    pictures: Tensor  # [R, B, 2 + K] original, target, distractors


def sample_episodes(
    keys: Tensor,
    step: Tensor,
    purpose: int,
    pool: Categories,
    batch: int,
    distractors: int,
    backend: Backend,
) -> Episodes:
    """Draw every category and picture independently, given the episode's target category."""
    if backend == "reference":
        return sample_episodes_reference(keys, step, purpose, pool, batch, distractors)
    shapes = ((keys.shape[0], batch, distractors + others) for others in (1, 2))
    drawn = Episodes(*map(keys.new_empty, shapes))
    extension().sample_episodes(
        keys=keys, step=step, purpose=purpose, **pool._asdict(), **drawn._asdict()
    )
    return drawn


def sample_episodes_reference(
    keys: Tensor, step: Tensor, purpose: int, pool: Categories, B: int, K: int
) -> Episodes:
    R, C = pool.sizes.shape
    u = uniform_reference(keys, step, purpose, B * (3 + 2 * K)).double().view(R, B, -1)
    run = torch.arange(R, device=keys.device).view(R, 1, 1)

    target = _inverse_cdf(pool.target_weights[:, None, None], u[..., :1])
    itself = target[..., None] == torch.arange(C, device=keys.device)
    rivals = pool.distractor_weights[run, target].masked_fill(itself, 0)
    categories = torch.cat([target, _inverse_cdf(rivals, u[..., 1 : 1 + K])], dim=2)

    shown = torch.cat([target, categories], dim=2)
    member = (u[..., 1 + K :] * pool.sizes[run, shown]).long()
    return Episodes(categories, pool.members[run, shown, member].long())


def _inverse_cdf(weights: Tensor, u: Tensor) -> Tensor:
    cumulative = weights.double().cumsum(-1)
    return (cumulative[..., :-1] <= u[..., None] * cumulative[..., -1:]).sum(-1)
