"""The metrics taken after each epoch, on evaluation pictures and with greedy messages."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.games.lstm import hear
from repro.games.signaling.agents import RECEIVER, SENDER, describe, score
from repro.games.signaling.cohort import Cohort
from repro.games.weights import under
from repro.ops.episodes import sample_episodes
from repro.ops.uniform import Purpose, uniform

ABSTRACTNESS_EPISODES = 1024


class Metrics(NamedTuple):
    """[R] each. docs/signaling.md defines them."""

    ce: Tensor
    accuracy: Tensor
    base_ce: Tensor
    gen_ce: Tensor
    mixed_ce: Tensor
    abstractness: Tensor
    scrambling: Tensor
    scrambling_mean_ratio: Tensor
    length: Tensor


class Evaluation(NamedTuple):
    metrics: Metrics
    categories: Tensor  # [R, E, 2] target, distractor
    symbols: Tensor  # [R, E, T]
    p_distractor: Tensor  # [R, E]


@torch.no_grad()
def evaluate(cohort: Cohort, epoch: int) -> Evaluation:
    keys, backend = cohort.keys, cohort.engine.backend
    E, T = cohort.settings.evaluation_episodes, cohort.settings.max_len
    weights = cohort.layout.unpack(cohort.state.weights)
    sender, receiver = under("sender", weights), under("receiver", weights)
    step = torch.tensor(epoch, device=keys.device)

    categories, pictures = sample_episodes(
        keys, step, Purpose.EVALUATION, cohort.split.evaluation, E, 1, backend
    )
    speech = describe(sender, cohort.see(SENDER, pictures[..., 0]), T, backend)
    candidates = cohort.see(RECEIVER, pictures[..., 1:])
    heard = hear(receiver, speech.symbols, speech.lengths, backend)
    margin = _margin(heard, candidates)

    few = slice(ABSTRACTNESS_EPISODES)
    target_and_original = [candidates[:, few, 0], cohort.see(RECEIVER, pictures[:, few, 0])]
    against_original = _margin(heard[:, few], torch.stack(target_and_original, dim=2))

    order = uniform(keys, step, Purpose.SCRAMBLING, E * T, backend).view(-1, E, T)
    scrambled = scramble(speech.symbols, speech.lengths, order)
    scrambled_margin = _margin(hear(receiver, scrambled, speech.lengths, backend), candidates)

    base_count = cohort.split.is_base.gather(1, categories.flatten(1)).view(-1, E, 2).sum(2)
    metrics = summarise(margin, scrambled_margin, against_original, base_count, speech.lengths)
    return Evaluation(metrics, categories, speech.symbols, (-margin).sigmoid())


def summarise(
    margin: Tensor, scrambled: Tensor, against_original: Tensor, base_count: Tensor, lengths: Tensor
) -> Metrics:
    """From each episode's margins [R, E]: the target's score less that of the other picture."""
    p, p_scrambled = margin.sigmoid(), scrambled.sigmoid()
    kept = p.minimum(p_scrambled)

    def mean_where(bases: int) -> Tensor:
        return (p * (base_count == bases)).sum(1) / (base_count == bases).sum(1)

    return Metrics(
        ce=p.mean(1),
        accuracy=(p > 0.5).float().mean(1),
        base_ce=mean_where(2),
        gen_ce=mean_where(0),
        mixed_ce=mean_where(1),
        abstractness=2 * against_original.sigmoid().mean(1),
        scrambling=kept.mean(1) / p.mean(1),
        scrambling_mean_ratio=(kept / p).where(p_scrambled < p, 1).mean(1),
        length=lengths.float().mean(1),
    )


def scramble(symbols: Tensor, lengths: Tensor, uniforms: Tensor) -> Tensor:
    """Permute each message's steps, its end mark among them."""
    within = torch.arange(symbols.shape[2], device=symbols.device) < lengths[..., None]
    return symbols.gather(2, uniforms.where(within, 1).argsort(dim=2, stable=True))


def _margin(heard: Tensor, candidates: Tensor) -> Tensor:
    return score(heard, candidates[:, :, :1] - candidates[:, :, 1:]).squeeze(2)
