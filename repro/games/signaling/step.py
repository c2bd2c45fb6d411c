"""Training steps: one that reads top to bottom in PyTorch, and the CPU kernel that fuses it."""

from dataclasses import replace

import torch
from torch import Tensor

from repro.games.lstm import hear
from repro.games.signaling.agents import RECEIVER, SENDER, describe, score
from repro.games.signaling.cohort import Cohort
from repro.games.signaling.objective import Choices, StepLog, divergence, objective
from repro.games.stepping import Stepper
from repro.games.weights import rmsprop, under
from repro.ops.episodes import sample_episodes
from repro.ops.uniform import Purpose, uniform


def train_step(cohort: Cohort, step: Tensor) -> Tensor:
    """Update every run once, and return the `StepLog` as [R, 4]. It never waits for the device."""
    s, state, keys, backend = cohort.settings, cohort.state, cohort.keys, cohort.engine.backend
    R, B, T, K = len(cohort), s.batch_size, s.max_len, s.distractors
    choices = Choices(*cohort.choices.split(1, dim=1))
    flat = state.weights.detach().requires_grad_()
    weights = cohort.layout.unpack(flat)
    sender, receiver = under("sender", weights), under("receiver", weights)

    population = cohort.training_population()
    pictures = sample_episodes(keys, step, Purpose.EPISODES, population, B, K, backend).pictures
    uniforms = uniform(keys, step, Purpose.SYMBOLS, B * T, backend).view(R, B, T)
    pointing = uniform(keys, step, Purpose.POINTING, B * 2, backend).view(R, B, 2)

    original = cohort.see_in_training(SENDER, sender, pictures[..., 0])
    speech = describe(sender, original, T, backend, uniforms=uniforms, keep_logits=s.kl_weight > 0)
    candidates = cohort.see_in_training(RECEIVER, receiver, pictures[..., 1:])
    scores = score(hear(receiver, speech.symbols, speech.lengths, backend), candidates)

    window = state.rewards.shape[2]
    recent_rewards = state.rewards.sum(2) / step.clamp(1, window)
    log, rewards = objective(speech, scores, pointing, recent_rewards, choices)
    state.rewards.index_copy_(2, (step % window).view(1), rewards[..., None])
    if s.kl_weight:
        state.slow_weights.lerp_(state.weights, 1 - s.kl_decay)
        slow = _slow_logits(cohort, pictures[..., 0], speech.symbols)
        log = log._replace(loss=log.loss + s.kl_weight * divergence(speech.logits, slow))

    (gradient,) = torch.autograd.grad(log.loss.sum(), flat)
    gradient.clamp_(-choices.gradient_clip, choices.gradient_clip)
    rate = choices.learning_rate * choices.encoder_rate_factor.where(cohort.in_encoder, 1)
    rmsprop(state.weights, state.square_avg, gradient, rate)
    return torch.stack(log, dim=1).detach()


def _slow_logits(cohort: Cohort, originals: Tensor, symbols: Tensor) -> Tensor:
    """What the sender's slow copy would say at each step of the same messages."""
    slow = under("sender", cohort.layout.unpack(cohort.state.slow_weights))
    aside = replace(cohort, state=cohort.state._replace(moments=cohort.state.moments.clone()))
    seen, backend = aside.see_in_training(SENDER, slow, originals), cohort.engine.backend
    return describe(slow, seen, symbols.shape[2], backend, given=symbols, keep_logits=True).logits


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
    is_plain = settings.distractors == 1 and not settings.kl_weight
    fused = (
        cohort.engine.native_cpu and is_plain and (settings.frozen or settings.encoder != "paper")
    )
    log_shape = settings.steps_per_epoch, len(StepLog._fields)
    return Stepper(cohort, log_shape, train_step, fused_steps if fused else None)
