"""The experiments on untrained agents, as a study sees them. A step is one Speaker.

They always run on the CPU, and are short enough to need no checkpoint.
"""

import itertools
import time
from collections.abc import Hashable, Sequence

import numpy as np

from repro.games.epochs import plain
from repro.games.protocol import Finished, Game, Preparation, Run, Stopped, Workshop
from repro.games.zipf.settings import UntrainedSettings
from repro.games.zipf.untrained import SPEAKER_SIZES, reference_distances, untrained_codes
from repro.language.codes import frequencies, lengths_of
from repro.ops.backend import Engine
from repro.records.record import Outcome
from repro.records.store import Store

UntrainedRun = Run[UntrainedSettings]


class UntrainedGame(Game[UntrainedSettings]):
    settings_type = UntrainedSettings

    def shape(self, settings: UntrainedSettings) -> Hashable:
        return settings

    def steps(self, settings: UntrainedSettings) -> int:
        return settings.speakers * len(SPEAKER_SIZES)

    def memory(self, settings: UntrainedSettings) -> tuple[int, int]:
        return 0, 200_000_000 + 8 * settings.n_inputs**2

    def fills_a_gpu(self, settings: UntrainedSettings) -> bool:
        return True  # there is no cohort to gain from

    def check(self, engine: Engine) -> None:
        """It has no kernels of its own."""

    def time_step(self, runs: Sequence[UntrainedRun], engine: Engine) -> float:
        started = time.perf_counter()
        untrained_codes(runs[0].settings, SPEAKER_SIZES[1], [0], engine.backend)
        return time.perf_counter() - started

    def preparations(self, run: UntrainedRun, store: Store) -> list[Preparation]:
        return []

    def train(self, runs: Sequence[UntrainedRun], workshop: Workshop) -> list[Finished]:
        return [_measure(run, workshop) for run in runs]


def _measure(run: UntrainedRun, workshop: Workshop) -> Finished:
    s, backend, started = run.settings, workshop.engine.backend, time.monotonic()
    lengths = np.zeros((2, len(SPEAKER_SIZES), s.speakers, s.n_inputs))
    for size, speaker in itertools.product(range(len(SPEAKER_SIZES)), range(s.speakers)):
        if workshop.stop.is_set():
            raise Stopped
        both = untrained_codes(s, SPEAKER_SIZES[size], [run.seed, speaker], backend)
        lengths[:, size, speaker] = [lengths_of(code) for code in both]
        workshop.on_steps(1)

    series, shares = {}, frequencies(s.n_inputs)
    for rule, by_size in zip(("any", "unique"), lengths, strict=True):
        series[f"by_rank/{rule}"] = plain(by_size.mean((0, 1)).round(3))
        for hidden, by_speaker in zip(SPEAKER_SIZES, by_size, strict=True):
            series[f"l_type/{rule}/{hidden}"] = plain(by_speaker.mean(1))
            series[f"l_token/{rule}/{hidden}"] = plain((by_speaker * shares).sum(1))
    distances = reference_distances(s.n_inputs, s.alphabet, s.max_len, s.listeners, backend)
    outcome = Outcome(
        failed=False,
        first_losses=[],
        epochs={},
        reported_epoch=None,
        metrics=dict(zip(distances, plain(distances.values()), strict=True)),
        lexicon=None,
        series=series,
    )
    return Finished(outcome, 0, time.monotonic() - started)
