"""Compares a native training step and evaluation with the reference, on a tiny game."""

from functools import cache

import torch
from torch import Tensor

from repro.games.protocol import Run
from repro.games.signaling.agents import RECEIVER
from repro.games.signaling.cohort import make_cohort
from repro.games.signaling.settings import SignalingSettings
from repro.games.signaling.step import stepper_for
from repro.ops.backend import Engine, refuse_unless_as_reference

_TINY = SignalingSettings(
    encoder="compact",
    resolution=16,
    pictures_per_category=5,
    hidden=19,
    symbols=3,
    max_len=3,
    batch_size=7,
    steps_per_epoch=1,
    entropy=True,
    baseline=True,
)


@cache
def check_step(engine: Engine) -> None:
    refuse_unless_as_reference(_results, engine)


def _results(engine: Engine) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (160, 768), generator=generator).byte().to(engine.device)
    cohort = make_cohort([Run("signaling", _TINY, 0)], engine, pixels=pixels)
    # From zero, RMSProp's first step would be the gradient's sign, which rounding can flip.
    cohort.state.square_avg.fill_(1e-8)
    before, stepper = cohort.state.weights.clone(), stepper_for(cohort)
    encodings = cohort.see(RECEIVER, torch.arange(9, device=engine.device)[None])
    stepper.take(0, 1)
    return {
        "the encoder": encodings,
        "the step's loss": stepper.log,
        "the step's update": cohort.state.weights - before,
        "the step's batch norm": cohort.state.moments,
    }
