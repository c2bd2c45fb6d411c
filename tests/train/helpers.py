"""Ways into the trainer that any game's tests need."""

import torch

from repro.ops.backend import one_thread
from repro.records.store import Store
from repro.study.grid import Study
from repro.study.training import train_cohort
from repro.train.assembly import state_of
from repro.train.cohort import Cohort
from repro.train.trainer import Context


def store_in(folder):
    return Store(folder / "s")


def train(runs, engine, folder, **context):
    """As one cohort, to their outcomes."""
    store = store_in(folder)
    with one_thread():
        train_cohort(Study("s", "custom", [], runs), runs, Context(engine, store, **context))
    outcomes = {record.id: record.outcome for record in store.records()}
    return [outcomes[run.id] for run in runs]


def cohort_of(runs, engine):
    """At step 0, with nothing inherited."""
    cohort = Cohort(runs, engine)
    cohort.prepare()
    return cohort


def learning(cohort):
    return [weights for weights in cohort.game.parameters() if weights.requires_grad]


def gradient_at(cohort, step):
    """The step's log, and the gradient of each run's mean loss. The weights stay as they are."""
    log = cohort.play(step)
    gradients = torch.autograd.grad(log["loss"].mean(1).sum(), learning(cohort))
    return {name: x.detach().float().mean(1) for name, x in log.items()}, torch.cat(gradients, 1)


def state(cohort):
    return [
        tensor.detach() for tensor in [*state_of(cohort.game).values(), *cohort.totals.values()]
    ]


def steps_that_agree(runs, engine, records, tolerance, steps=20):
    """For each run, how many of its record's first losses come out again."""
    cohort, losses = cohort_of(runs, engine), []
    for step in range(steps):
        cohort.take_steps(step, 1)
        losses.append(cohort.last_loss.mean(1).cpu())
    recorded = torch.tensor([record.outcome.first_losses[:steps] for record in records])
    return ((torch.stack(losses, dim=1) - recorded).abs() < tolerance).cumprod(1).sum(1)


def assert_unbiased(cohort, expected_loss, share):
    """The mean of many steps' gradients is that of the expected loss."""
    exact = torch.cat(torch.autograd.grad(expected_loss, learning(cohort)), dim=1)[0]
    samples = torch.cat([gradient_at(cohort, step)[1] for step in range(61)][1:])
    error, standard_error = samples.mean(0) - exact, samples.std(0) / 60**0.5
    assert (error.abs() <= 5 * standard_error + 1e-7).all()
    assert error.norm() < share * exact.norm()
