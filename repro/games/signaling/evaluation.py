"""The metrics taken after each epoch, on evaluation pictures and with greedy messages."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.agents import Categories, Draw, Message, Receiver, Sender
from repro.ops.episodes import Episodes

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


class Played(NamedTuple):
    metrics: Metrics
    messages: Message
    p_distractor: Tensor  # [R, E]


def draw_episodes(pool: Categories, count: int, distinct_target: bool, draw: Draw) -> Episodes:
    """Two encoders agree on one picture even if it is noise, so the sender's own is no test."""
    categories, pictures = drawn = draw("evaluation").episodes(pool, count, 1)
    if distinct_target:
        run, target = (
            torch.arange(len(pictures), device=pictures.device)[:, None],
            categories[..., 0],
        )
        sizes, (first, offset) = (
            pool.sizes[run, target],
            draw("pairs").uniform(2, count).double().unbind(1),
        )
        original = (first * sizes).long()
        other = (original + 1 + (offset * (sizes - 1)).long()) % sizes
        pictures[..., 0], pictures[..., 1] = (
            pool.members[run, target, i] for i in (original, other)
        )
    return drawn


def evaluate(
    sender: Sender, receiver: Receiver, episodes: Episodes, is_base: Tensor, draw: Draw
) -> Played:
    categories, pictures = episodes
    message, see = sender(pictures[..., 0]), receiver.get_submodule("encoder")
    target = see(pictures[..., 1])
    contrast = target - see(pictures[..., 2])
    heard = receiver.states(message)
    margin = (heard * contrast).sum(2)

    few = slice(ABSTRACTNESS_EPISODES)
    against_original = (heard[:, few] * (target[:, few] - see(pictures[:, few, 0]))).sum(2)

    order = draw("scrambling").uniform(*message.symbols.shape[1:])
    scrambled = message._replace(symbols=scramble(message.symbols, message.lengths, order))
    scrambled_margin = (receiver.states(scrambled) * contrast).sum(2)

    base_count = is_base.gather(1, categories.flatten(1)).view_as(categories).sum(2)
    metrics = summarise(margin, scrambled_margin, against_original, base_count, message.lengths)
    return Played(metrics, message, (-margin).sigmoid())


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
