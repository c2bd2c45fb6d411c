"""Both games' fused CPU steps at odd shapes, and with arguments that they must refuse."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis.strategies import fixed_dictionaries, integers, sampled_from
from repro.games.zipf.cohort import make_cohort

from repro.games.signaling import step as signaling_step
from repro.games.zipf import step as zipf_step
from repro.ops.backend import Engine
from tests.conftest import CPU
from tests.games.signaling import small as signaling
from tests.games.zipf import small as zipf
from tests.ops.problems import assert_close

SIGNALING_SHAPES = fixed_dictionaries(
    {
        "pretraining": sampled_from(["category"]),
        "frozen": sampled_from([False, True]),
        "patch_channels": sampled_from([16, 32]),
        **dict.fromkeys(["hidden", "symbols"], integers(1, 40)),
        "max_len": integers(1, 6),
        "batch_size": integers(2, 35),
    }
)
ZIPF_SHAPES = fixed_dictionaries(
    {
        "agents": sampled_from(["penalty", "lazimpa"]),
        "n_inputs": integers(2, 40),
        "alphabet": integers(7, 35),
        "max_len": integers(3, 7),
        **dict.fromkeys(["batch_size", "speaker_hidden", "listener_hidden"], integers(1, 40)),
        **dict.fromkeys(["speaker_embedding", "listener_embedding"], integers(1, 20)),
    }
)


@settings(max_examples=10)
@given(shape=SIGNALING_SHAPES)
def test_the_signaling_step_agrees_at_odd_shapes(device, shape):
    engines = Engine(device, "native"), Engine(CPU, "reference")
    cohorts = (signaling.cohort_of([signaling.small_run(**shape)], engine) for engine in engines)
    assert_close(*(signaling.gradient_at(cohort, 0) for cohort in cohorts))


@settings(max_examples=10)
@given(shape=ZIPF_SHAPES)
def test_the_zipf_step_agrees_at_odd_shapes(device, shape):
    engines = Engine(device, "native"), Engine(CPU, "reference")
    cohorts = (make_cohort([zipf.small_run(**shape)], engine) for engine in engines)
    assert_close(*(zipf.gradient_at(cohort, 0) for cohort in cohorts))


@pytest.mark.parametrize("game", ["signaling", "zipf"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda weights: weights[:, 1:].contiguous(), "weights must have shape"),
        (torch.Tensor.double, "weights must be float32"),
        (lambda weights: weights.repeat(1, 2)[:, ::2], "weights must be contiguous"),
    ],
)
def test_wrong_weights_are_refused(engine, game, damage, message):
    if game == "zipf":
        cohort, steps = make_cohort([zipf.small_run()], engine), zipf_step.fused_steps
    else:
        cohort = signaling.cohort_of([signaling.small_run()], engine)
        steps = signaling_step.fused_steps
    state = cohort.state._replace(weights=damage(cohort.state.weights))
    with pytest.raises(RuntimeError, match=message):
        steps(replace(cohort, state=state), 0, 1)


def test_a_picture_that_is_not_there_is_refused(engine):
    cohort = signaling.cohort_of([signaling.small_run()], engine)
    with pytest.raises(RuntimeError, match="the index of a picture is out of range"):
        signaling_step.fused_steps(replace(cohort, pixels=cohort.pixels[:-1]), 0, 1)
    with pytest.raises(RuntimeError, match="the index of a picture is out of range"):
        cohort.see(0, torch.tensor([[-1]]))
