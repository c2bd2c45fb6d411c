"""REINFORCE with the paper's design choices: its equations 1, 5 and 6."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from repro.games.signaling.settings import SignalingSettings
from repro.ops.speak import Speech


class Choices(NamedTuple):
    """Each run's values, [R, 1]; switches are 0 or 1. In the order of the kernel's `Choices`."""

    learning_rate: Tensor
    encoder_rate_factor: Tensor
    gradient_clip: Tensor
    sender_entropy: Tensor
    receiver_entropy: Tensor
    cap_cost: Tensor
    length_cost: Tensor
    confidence: Tensor
    baseline: Tensor
    shared_reward: Tensor
    summed_entropy: Tensor
    confidence_of_choice: Tensor


class StepLog(NamedTuple):
    """Batch means, [R] each."""

    loss: Tensor
    ce: Tensor
    length: Tensor
    entropy: Tensor


def choices_of(settings: SignalingSettings) -> list[float]:
    values = {name: float(getattr(settings, name)) for name in Choices._fields}
    values["gradient_clip"] = settings.gradient_clip or math.inf
    values["sender_entropy"] *= settings.entropy
    values["receiver_entropy"] *= settings.entropy
    return list(values.values())


def objective(
    speech: Speech, scores: Tensor, pointing: Tensor, recent_rewards: Tensor, choices: Choices
) -> tuple[StepLog, Tensor]:
    """The loss with its log, and both agents' mean rewards [R, 2].

    `scores` [R, B, 1 + K] are the target's and the distractors'. The receiver's choice is drawn
    from `pointing` [R, B, 2], once for each agent's reward. `recent_rewards` [R, 2] are baselines.
    """
    length, max_len = speech.lengths, speech.symbols.shape[2]
    log_p = scores.log_softmax(2)
    p_target = log_p[..., 0].detach().exp()
    confidence = choices.confidence > 0

    cumulative = log_p[..., None, :-1].detach().exp().cumsum(3)
    for_sender, choice = (cumulative <= pointing[..., None]).sum(3).unbind(2)
    choice = for_sender.where(choices.shared_reward > 0, choice)
    sender_wins, receiver_wins = for_sender == 0, choice == 0
    costs = choices.cap_cost * (length >= max_len) + 1 - 1 / (1 + choices.length_cost * length)
    r_sender = p_target.where(confidence, sender_wins) - costs
    r_receiver = p_target.where(confidence, receiver_wins)
    b_sender, b_receiver = (choices.baseline * recent_rewards).split(1, dim=1)

    choice = choice.masked_fill(confidence & (choices.confidence_of_choice == 0), 0)
    log_p_choice = log_p.gather(2, choice[..., None]).squeeze(2)
    step_entropy = speech.entropy / length
    h_sender = speech.entropy.where(choices.summed_entropy > 0, step_entropy)
    h_receiver = -(log_p.exp() * log_p).sum(2)

    loss = (
        reinforce(r_sender - b_sender, speech.log_prob)
        + reinforce(r_receiver - b_receiver, log_p_choice)
        - choices.sender_entropy * h_sender
        - choices.receiver_entropy * h_receiver
    )
    log = StepLog(loss.mean(1), p_target.mean(1), length.float().mean(1), step_entropy.mean(1))
    return log, torch.stack([r_sender, r_receiver], dim=1).mean(2)


def divergence(logits: Tensor, slow_logits: Tensor) -> Tensor:
    """[R] the batch's mean of KL(sender, slow copy), summed over each message's steps.

    Both logits [R, B, T, V] are zero after a message's end, so those steps add nothing.
    """
    log_p = logits.log_softmax(3)
    return (log_p.exp() * (log_p - slow_logits.log_softmax(3))).sum((2, 3)).mean(1)


def reinforce(advantage: Tensor, log_prob: Tensor) -> Tensor:
    if advantage.shape != log_prob.shape:
        raise ValueError(f"rewards are {list(advantage.shape)}, not {list(log_prob.shape)}")
    return -advantage * log_prob
