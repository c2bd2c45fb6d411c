"""Small Zipf games."""

from repro.games.zipf.game import Zipf
from repro.games.zipf.settings import ZipfSettings
from repro.train.run import Run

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
    return Run(Zipf, ZipfSettings(**SMALL | changes), seed)
