"""Small Zipf games."""

from repro.games.protocol import Run, Workshop
from repro.games.zipf.step import stepper_for

from repro.games.zipf.game import ZipfGame
from repro.games.zipf.settings import ZipfSettings
from repro.ops.backend import one_thread
from repro.records.store import Store

SMALL = {
    "n_inputs": 11,
    "alphabet": 5,
    "max_len": 5,
    "speaker_hidden": 13,
    "listener_hidden": 18,
    "speaker_embedding": 4,
    "listener_embedding": 7,
    "epochs": 4,
    "steps_per_epoch": 8,
    "batch_size": 21,
}


def small_run(seed=0, **changes):
    return Run("zipf", ZipfSettings(**SMALL | changes), seed)


def train(runs, engine, folder, **workshop):
    with one_thread():
        finished = ZipfGame().train(runs, Workshop(engine, Store(folder), **workshop))
    return [run.outcome for run in finished]


def gradient_at(cohort, step):
    """The step's log and gradient, read back from Adam. The weights stay as they are."""
    before, stepper = cohort.state.weights.clone(), stepper_for(cohort)
    cohort.state.mean.zero_()
    stepper.take(step, 1)
    cohort.state.weights.copy_(before)
    return stepper.log[:, step % stepper.log.shape[1]], cohort.state.mean * 10
