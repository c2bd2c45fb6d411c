"""Training steps: one that reads top to bottom in PyTorch, and the CPU kernel that fuses it."""

import torch
from torch import Tensor

from repro.games.lstm import hear
from repro.games.signaling.agents import RECEIVER, SENDER, describe, score
from repro.games.signaling.cohort import Cohort
from repro.games.signaling.objective import Choices, StepLog, objective
from repro.games.stepping import Stepper
from repro.games.weights import rmsprop, under
from repro.ops.episodes import sample_episodes
from repro.ops.uniform import Purpose, uniform


def train_step(cohort: Cohort, step: Tensor) -> Tensor:
    """Update every run once, and return the `StepLog` as [R, 4]. It never waits for the device."""
    state, keys, backend = cohort.state, cohort.keys, cohort.engine.backend
    R, B, T = len(cohort), cohort.settings.batch_size, cohort.settings.max_len
    choices = Choices(*cohort.choices.split(1, dim=1))
    flat = state.weights.detach().requires_grad_()
    weights = cohort.layout.unpack(flat)
    sender, receiver = under("sender", weights), under("receiver", weights)

    population = cohort.training_population()
    pictures = sample_episodes(keys, step, Purpose.EPISODES, population, B, 1, backend).pictures
    uniforms = uniform(keys, step, Purpose.SYMBOLS, B * T, backend).view(R, B, T)
    pointing = uniform(keys, step, Purpose.POINTING, B * 2, backend).view(R, B, 2)

    original = cohort.see_in_training(SENDER, sender, pictures[..., 0])
    speech = describe(sender, original, T, backend, uniforms)
    candidates = cohort.see_in_training(RECEIVER, receiver, pictures[..., 1:])
    scores = score(hear(receiver, speech.symbols, speech.lengths, backend), candidates)

    window = state.rewards.shape[2]
    recent_rewards = state.rewards.sum(2) / step.clamp(1, window)
    log, rewards = objective(speech, scores, pointing, recent_rewards, choices)
    state.rewards.index_copy_(2, (step % window).view(1), rewards[..., None])

    (gradient,) = torch.autograd.grad(log.loss.sum(), flat)
    gradient.clamp_(-choices.gradient_clip, choices.gradient_clip)
    rate = choices.learning_rate * choices.encoder_rate_factor.where(cohort.in_encoder, 1)
    rmsprop(state.weights, state.square_avg, gradient, rate)
    return torch.stack(log, dim=1).detach()


def fused_steps(cohort: Cohort, first_step: int, steps: int) -> Tensor:
    """`train_step` many times over in native code, one thread a run. Returns [R, steps, 4]."""
    settings, state = cohort.settings, cohort.state
    log: Tensor = torch.ops.repro.train_signaling(
        state.weights,
        state.square_avg,
        state.moments,
        state.rewards,
        cohort.pixels if cohort.encodings is None else cohort.encodings,
        cohort.pair_of,
        cohort.keys,
        cohort.choices,
        *cohort.training_population(),
        settings.batch_size,
        settings.max_len,
        settings.hidden,
        settings.alphabet,
        settings.patch_channels,
        first_step,
        steps,
    )
    return log


def stepper_for(cohort: Cohort) -> Stepper:
    settings = cohort.settings
    fused = cohort.engine.native_cpu and (settings.frozen or settings.encoder != "paper")
    log_shape = settings.steps_per_epoch, len(StepLog._fields)
    return Stepper(cohort, log_shape, train_step, fused_steps if fused else None)
