"""Small signaling games."""

from repro.games.signaling.game import Signaling
from repro.games.signaling.settings import SignalingSettings
from repro.train.run import Run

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
    return Run(Signaling, SignalingSettings(**SMALL | changes), seed)
