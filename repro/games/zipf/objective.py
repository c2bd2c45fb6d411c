"""The Listener's cross-entropy, and REINFORCE on it and on length for the Speaker."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from repro.games.lstm import hear
from repro.games.weights import Weights, linear
from repro.games.zipf.settings import ZipfSettings
from repro.ops.native import Backend
from repro.ops.speak import Speech


class Choices(NamedTuple):
    """Each run's values, [R, 1]. In the order of the kernel's `ZipfChoices`."""

    learning_rate: Tensor
    speaker_entropy: Tensor
    listener_entropy: Tensor
    length_cost: Tensor
    lazy_cost: Tensor
    lazy_power: Tensor


class StepLog(NamedTuple):
    """Batch means, [R] each."""

    loss: Tensor
    accuracy: Tensor
    length: Tensor
    entropy: Tensor


class Guesses(NamedTuple):
    """[R, B] each. The first two are means over the positions at which the Listener guesses."""

    cross_entropy: Tensor
    entropy: Tensor
    correct: Tensor  # at the last position


def choices_of(s: ZipfSettings) -> list[float]:
    return [
        s.learning_rate,
        s.speaker_entropy,
        s.listener_entropy * s.impatient,
        s.alpha * (s.agents == "penalty"),
        s.lazy_alpha * s.lazy,
        s.lazy_power,
    ]


def guess(
    listener: Weights, speech: Speech, inputs: Tensor, impatient: bool, backend: Backend
) -> Guesses:
    def at(state: Tensor) -> Tensor:
        log_p = linear(listener, "out", state).log_softmax(2)
        log_p_input = log_p.gather(2, inputs[..., None]).squeeze(2)
        return torch.stack([-log_p_input, -(log_p.exp() * log_p).sum(2), log_p.argmax(2) == inputs])

    lengths = speech.lengths
    states = hear(listener, speech.symbols, lengths, backend, every_state=impatient)
    if not impatient:
        return Guesses(*at(states))
    # One position's logits at a time: the backward pass computes each again.
    positions = [
        checkpoint(at, state, use_reentrant=False, preserve_rng_state=False)
        for state in states.unbind(2)
    ]
    cross_entropy, entropy, correct = torch.stack(positions, dim=3)
    live = torch.arange(len(positions), device=lengths.device) < lengths[..., None]
    means = ((x * live).sum(2) / lengths for x in (cross_entropy, entropy))
    return Guesses(next(means), next(means), correct.gather(2, lengths[..., None] - 1).squeeze(2))


def objective(
    speech: Speech, guesses: Guesses, baseline: Tensor, choices: Choices
) -> tuple[StepLog, Tensor]:
    """The loss with its log, and the Speaker's mean cost [R]. `baseline` is [R, 1]."""
    accuracy = guesses.correct.detach().mean(1, keepdim=True)
    alpha = choices.length_cost + choices.lazy_cost * accuracy**choices.lazy_power
    cost = guesses.cross_entropy.detach() + alpha * speech.lengths
    h_speaker = speech.entropy / speech.lengths
    loss = (
        guesses.cross_entropy
        + (cost - baseline) * speech.log_prob
        - choices.speaker_entropy * h_speaker
        - choices.listener_entropy * guesses.entropy
    )
    log = StepLog(loss.mean(1), accuracy[:, 0], speech.lengths.float().mean(1), h_speaker.mean(1))
    return log, cost.mean(1)
