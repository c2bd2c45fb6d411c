"""Small signaling games."""

import torch
from repro.games.protocol import Run, Workshop
from repro.games.signaling.cohort import make_cohort
from repro.games.signaling.step import stepper_for

from repro.games.signaling.game import SignalingGame
from repro.games.signaling.settings import SignalingSettings
from repro.ops.backend import one_thread
from repro.records.store import Store

SMALL = {
    "encoder": "compact",
    "resolution": 16,
    "pictures_per_category": 20,
    "epochs": 4,
    "steps_per_epoch": 8,
    "batch_size": 19,
    "evaluation_episodes": 256,
    "classifier_steps": 5,
    "autoencoder_steps": 5,
    "baseline_window": 3,
}
FROZEN = {"pretraining": "feature", "frozen": True}


def small_run(seed=0, **changes):
    return Run("signaling", SignalingSettings(**SMALL | changes), seed)


def cohort_of(runs, engine):
    """At step 0. Frozen encoders give random numbers, which spares pretraining them."""
    cohort = make_cohort(runs, engine)
    if cohort.settings.frozen:
        generator = torch.Generator().manual_seed(0)
        cohort.encodings.copy_(torch.randn(cohort.encodings.shape[1:], generator=generator))
    return cohort


def train(runs, engine, folder, **workshop):
    with one_thread():
        finished = SignalingGame().train(runs, Workshop(engine, Store(folder / "s"), **workshop))
    return [run.outcome for run in finished]


def gradient_at(cohort, step):
    """The step's log and clipped gradient, read back from RMSProp. The weights stay as they are."""
    before, stepper = cohort.state.weights.clone(), stepper_for(cohort)
    cohort.state.square_avg.fill_(1)
    cohort.choices[:, 0] = rate = 1000
    stepper.take(step, 1)
    gradient = (before - cohort.state.weights) * cohort.state.square_avg.sqrt() / rate
    cohort.state.weights.copy_(before)
    return stepper.log[:, step % stepper.log.shape[1]], gradient
