"""Everything that a cohort's training reads and changes. Every tensor has a run axis, R."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from repro.games.protocol import Run
from repro.games.weights import Layout
from repro.games.zipf.agents import agents_layout, initial_weights
from repro.games.zipf.objective import choices_of
from repro.games.zipf.settings import ZipfSettings
from repro.language.codes import frequencies
from repro.ops.backend import Engine
from repro.ops.uniform import make_keys

ZipfRun = Run[ZipfSettings]


class State(NamedTuple):
    weights: Tensor  # [R, size]
    mean: Tensor  # [R, size] Adam's
    square: Tensor  # [R, size]
    total_cost: Tensor  # [R] over all earlier batches, in float64; the baseline is its mean


@dataclass(frozen=True)
class Cohort:
    settings: ZipfSettings  # one run's; read only what all runs of a shape share
    engine: Engine
    layout: Layout
    keys: Tensor  # [R, 2]
    choices: Tensor  # [R, choices]
    frequencies: Tensor  # [R, N]
    cumulative: Tensor  # [R, N]
    state: State

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, runs: slice) -> "Cohort":
        """A view of some runs: changing it changes the whole."""
        names = "keys", "choices", "frequencies", "cumulative"
        parts = {name: getattr(self, name)[runs] for name in names}
        return replace(self, state=State(*(tensor[runs] for tensor in self.state)), **parts)


def make_cohort(runs: Sequence[ZipfRun], engine: Engine) -> Cohort:
    """A cohort at step 0."""
    settings, device = runs[0].settings, engine.device
    layout = agents_layout(settings)
    keys = make_keys((["zipf", run.seed, run.settings.agents] for run in runs), device)
    shares = np.array([frequencies(settings.n_inputs, run.settings.distribution) for run in runs])
    weights = initial_weights(layout, keys, engine.backend)
    total_cost = torch.zeros(len(runs), dtype=torch.float64, device=device)
    return Cohort(
        settings=settings,
        engine=engine,
        layout=layout,
        keys=keys,
        choices=torch.tensor([choices_of(run.settings) for run in runs], device=device),
        frequencies=torch.tensor(shares, dtype=torch.float32, device=device),
        cumulative=torch.tensor(shares.cumsum(1), dtype=torch.float32, device=device),
        state=State(weights, torch.zeros_like(weights), torch.zeros_like(weights), total_cost),
    )
