"""Training steps: one that reads top to bottom in PyTorch, and the CPU kernel that fuses it."""

import torch
from torch import Tensor

from repro.games.stepping import Stepper
from repro.games.weights import adam, under
from repro.games.zipf.agents import name
from repro.games.zipf.cohort import Cohort
from repro.games.zipf.objective import Choices, StepLog, guess, objective
from repro.ops.uniform import Purpose, uniform


def train_step(cohort: Cohort, step: Tensor) -> Tensor:
    """Update every run once, and return the `StepLog` as [R, 4]. It never waits for the device."""
    settings, state, backend = cohort.settings, cohort.state, cohort.engine.backend
    R, B, T = len(cohort), settings.batch_size, settings.max_len
    choices = Choices(*cohort.choices.split(1, dim=1))
    flat = state.weights.detach().requires_grad_()
    weights = cohort.layout.unpack(flat)

    draws = uniform(cohort.keys, step, Purpose.EPISODES, B, backend)
    inputs = torch.searchsorted(cohort.cumulative, draws, right=True)
    inputs.clamp_(max=settings.n_inputs - 1)
    uniforms = uniform(cohort.keys, step, Purpose.SYMBOLS, B * T, backend).view(R, B, T)
    speech = name(under("speaker", weights), inputs, T, backend, uniforms)
    guesses = guess(under("listener", weights), speech, inputs, settings.impatient, backend)

    baseline = (state.total_cost / step.clamp(min=1)).float()
    log, cost = objective(speech, guesses, baseline[:, None], choices)
    state.total_cost.add_(cost)
    (gradient,) = torch.autograd.grad(log.loss.sum(), flat)
    adam(state.weights, state.mean, state.square, gradient, choices.learning_rate, step)
    return torch.stack(log, dim=1).detach()


def fused_steps(cohort: Cohort, first_step: int, steps: int) -> Tensor:
    """`train_step` many times over in native code, one thread a run. Returns [R, steps, 4]."""
    s = cohort.settings
    tensors = *cohort.state, cohort.keys, cohort.cumulative, cohort.choices
    widths = s.speaker_hidden, s.listener_hidden, s.speaker_embedding, s.listener_embedding
    log: Tensor = torch.ops.repro.train_zipf(
        *tensors, s.batch_size, s.max_len, s.alphabet, *widths, s.impatient, first_step, steps
    )
    return log


def stepper_for(cohort: Cohort) -> Stepper:
    log_shape = cohort.settings.steps_per_epoch, len(StepLog._fields)
    return Stepper(cohort, log_shape, train_step, fused_steps if cohort.engine.native_cpu else None)
