"""Measures by picture, for a user's own: of those, few may be held out."""

import numpy as np
import torch
from torch import Tensor

from repro.agents import Categories, Draw, Receiver, Sender
from repro.games.signaling.evaluation import draw_episodes
from repro.games.signaling.settings import SignalingSettings
from repro.language.corpus import END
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
    places = (in_use.flatten().cumsum(0) - 1).view_as(in_use).int()
    episodes = draw_episodes(
        pool._replace(members=places, sizes=sizes), EPISODES, s.distinct_target, draw
    )
    luck = _luckiest(heard, seen, episodes.pictures[0], draw)
    # Among very few pictures some shuffle is the real order, and only sampling tells them apart.
    margin = _STANDARD_ERRORS * luck.std() / s.evaluation_episodes**0.5
    found: dict[str, float | None] = {"ce_luck": min(1, float(luck.mean() + margin))}
    if len(world.attributes) == 1:
        rows = zip(message.symbols[0].tolist(), message.lengths[0].tolist(), strict=True)
        code = [tuple(x for x in symbols[:length] if x != END) for symbols, length in rows]
        values = in_use[0].nonzero()[:, 0].cpu().numpy()
        alone = np.ones_like(values), np.arange(len(values))
        probe = folded_probe(Features.of(code), values, *alone)
        found[f"probe_{next(iter(world.attributes))}_cv"] = probe.accuracy if probe else None
    return found


def _luckiest(heard: Tensor, seen: Tensor, episodes: Tensor, draw: Draw) -> Tensor:
    """Each episode's p(target), under the best of many shuffles of the pictures' categories."""

    def shuffled(_: int) -> Tensor:
        heed_stop()
        original, target, distractor = draw("luck").permutation(len(heard))[0][episodes].T
        return (heard[original] * (seen[target] - seen[distractor])).sum(1).sigmoid()

    return max(map(shuffled, range(SHUFFLES)), key=lambda p: float(p.mean()))
