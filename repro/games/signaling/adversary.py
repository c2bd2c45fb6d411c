"""Adversarial sampling: distractors are drawn as often as they have caused failures."""

import torch
from torch import Tensor

from repro.ops.tally import add_at

EVALUATION_BATCH = 256
PRIOR_FAILURES, PRIOR_COUNT = 5.0, 10.0


def initial_tallies(categories: int) -> Tensor:
    """[2, C, C] failures and counts, for each target and distractor."""
    return torch.tensor([PRIOR_FAILURES, PRIOR_COUNT]).view(2, 1, 1).repeat(1, *[categories] * 2)


def update_tallies(tallies: Tensor, categories: Tensor, p_distractor: Tensor, decay: float) -> None:
    """Each batch of episodes [R, E] first decays the pairs that it touches, then adds to them."""
    R, _, C, _ = tallies.shape
    pair = (categories[..., 0] * C + categories[..., 1]).view(R, 1, -1, EVALUATION_BATCH)
    # A diverged run's weights must stay a distribution, or its whole cohort would stop.
    failure = p_distractor.nan_to_num(0.5)
    amounts = torch.stack([failure, torch.ones_like(failure)], dim=1).view(R, 2, *pair.shape[2:])
    added = tallies.new_zeros(R, 2, pair.shape[2], C * C)
    add_at(added, 3, pair.expand_as(amounts), amounts)

    factors = torch.where(added[:, 1:] > 0, decay, 1.0)
    flat = tallies.view(R, 2, C * C)
    for factor, addition in zip(factors.unbind(2), added.unbind(2), strict=True):
        flat.mul_(factor).add_(addition)


def distractor_weights(tallies: Tensor, adversarial: Tensor, is_base: Tensor) -> Tensor:
    """[R, C, C] over the base categories: failure rates for +A runs [R, 1], else uniform."""
    failure_rate = (tallies[:, 0] / tallies[:, 1]).clamp(min=torch.finfo(tallies.dtype).tiny)
    return failure_rate.where(adversarial[..., None], 1) * is_base[:, None]
