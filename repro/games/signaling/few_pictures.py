"""Measures by picture, for a user's own: of those, few may be held out."""

import numpy as np
import torch
from torch import Tensor

from repro.agents import Categories, Draw, Receiver, Sender
from repro.data.split import FEWEST_GROUPINGS, groupings
from repro.games.signaling.evaluation import draw_episodes
from repro.games.signaling.settings import SignalingSettings
from repro.language.corpus import without_end_marks
from repro.language.probes import MOST_ITEMS, Features, folded_probe
from repro.stopping import heed_stop

SHUFFLES, EPISODES = 999, 2048
_STANDARD_ERRORS = 4


def measure_by_picture(
    sender: Sender, receiver: Receiver, pool: Categories, s: SignalingSettings, draw: Draw
) -> dict[str, float | None]:
    """For one run. With one attribute no meaning can be held out of a probe, but pictures can."""
    world = s.source.world
    sizes = pool.sizes.clamp(max=max(2, MOST_ITEMS // len(world.sizes)))
    in_use = torch.arange(pool.members.shape[2], device=sizes.device) < sizes[..., None]
    pictures = pool.members[in_use].long()[None]
    message = sender(pictures)
    heard, seen = receiver.states(message)[0], receiver.get_submodule("encoder")(pictures)[0]
    values, found = in_use[0].nonzero()[:, 0], dict[str, float | None]()
    if s.distinct_target:  # without it, luck is not all that noise has on its side
        places = (in_use.flatten().cumsum(0) - 1).view_as(in_use).int()
        episodes = draw_episodes(pool._replace(members=places, sizes=sizes), EPISODES, True, draw)
        is_testable = groupings(sizes[0].tolist()) >= FEWEST_GROUPINGS
        luck = _luckiest(heard, seen, episodes.pictures[0], values, draw) if is_testable else None
        found["ce_luck"] = 1 if luck is None else _with_margin(luck, s.evaluation_episodes)
    if len(world.attributes) == 1:
        rows = zip(message.symbols[0].tolist(), message.lengths[0].tolist(), strict=True)
        code = without_end_marks(symbols[:length] for symbols, length in rows)
        alone = np.ones(len(values), dtype=np.int64), np.arange(len(values))
        probe = folded_probe(Features.of(code), values.cpu().numpy(), *alone)
        found[f"probe_{next(iter(world.attributes))}_cv"] = probe.accuracy if probe else None
    return found


def _luckiest(
    heard: Tensor, seen: Tensor, episodes: Tensor, categories: Tensor, draw: Draw
) -> Tensor:
    """Each episode's p(target), under the best of many other groupings of the pictures."""
    best, is_same_category = heard.new_zeros(len(episodes)), categories.diff() == 0
    for _ in range(SHUFFLES):
        heed_stop()
        order = draw("luck").permutation(len(heard))[0]
        if categories[order].diff()[is_same_category].any():
            original, target, distractor = order[episodes].T
            p = (heard[original] * (seen[target] - seen[distractor])).sum(1).sigmoid()
            best = p if p.mean() > best.mean() else best
    return best


def _with_margin(p: Tensor, episodes: int) -> float:
    return min(1, float(p.mean() + _STANDARD_ERRORS * p.std() / episodes**0.5))
