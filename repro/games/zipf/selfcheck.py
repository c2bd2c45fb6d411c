"""Compares a native training step with the reference, on a tiny game."""

from functools import cache

from torch import Tensor

from repro.games.protocol import Run
from repro.games.zipf.cohort import make_cohort
from repro.games.zipf.settings import ZipfSettings
from repro.games.zipf.step import stepper_for
from repro.ops.backend import Engine, refuse_unless_as_reference

_TINY = ZipfSettings(
    agents="lazimpa",
    n_inputs=19,
    alphabet=4,
    max_len=4,
    speaker_hidden=17,
    listener_hidden=21,
    batch_size=9,
    steps_per_epoch=1,
)


@cache
def check_step(engine: Engine) -> None:
    refuse_unless_as_reference(_results, engine)


def _results(engine: Engine) -> dict[str, Tensor]:
    cohort = make_cohort([Run("zipf", _TINY, 0)], engine)
    # From zero, Adam's first step would be the gradient's sign, which rounding can flip.
    cohort.state.square.fill_(1e-8)
    before, stepper = cohort.state.weights.clone(), stepper_for(cohort)
    stepper.take(0, 1)
    return {
        "the Zipf step's loss": stepper.log,
        "the Zipf step's update": cohort.state.weights - before,
    }
