import math

import pytest
import torch
from torch import nn

from repro.agents import Baseline, Choose, Draw
from repro.ops.uniform import make_keys
from repro.train.modules import all_at_once
from tests.ops.problems import assert_close
from tests.train.guide import guide_run
from tests.train.helpers import cohort_of


@pytest.fixture
def choose(either_engine):
    part = Choose()
    part.bind(1, either_engine, "float32")
    return part


def draw_of(method="play"):
    return Draw(make_keys("a"), torch.tensor(0), [0], "native", method)


@pytest.mark.parametrize(("temperature", "expected"), [(2, [0.25, 0.75]), (1, [0.1, 0.9])])
def test_a_relaxed_sample_without_noise(choose, temperature, expected):
    relaxed = choose.gumbel(torch.tensor([[[0, math.log(9)]]]), None, temperature)
    assert relaxed[0, 0].tolist() == pytest.approx(expected)


def test_a_straight_through_sample_is_one_hot_with_the_relaxed_gradient(choose):
    logits = torch.tensor([[[0, math.log(3)]]], requires_grad=True)
    hard = choose.gumbel(logits, None, hard=True)[0, 0]
    assert hard.tolist() == [0, 1]
    assert torch.autograd.grad(hard[1], logits)[0][0, 0].tolist() == pytest.approx(
        [-0.1875, 0.1875]
    )
    noisy = choose.gumbel(logits.expand(1, 20_000, 2), draw_of()("noise"), 0.3, hard=True)
    assert noisy[..., 1].mean().item() == pytest.approx(0.75, abs=0.01)


def test_noise_is_finite_at_the_generators_extremes(monkeypatch):
    monkeypatch.setattr(Draw, "uniform", lambda *_: torch.tensor([[0, 1 - 2.0**-24]]))
    assert torch.cat([draw_of().gumbel(2), draw_of().normal(2)]).isfinite().all()
    assert draw_of().integers(1000, 2).tolist() == [[0, 999]]


def test_no_two_uses_of_a_draw_share_numbers():
    play = draw_of()
    uses = play("symbols"), play("symbols"), play("mine"), draw_of("evaluate")("symbols")
    assert torch.cat([use.uniform(5) for use in uses]).unique().numel() == 20
    assert torch.equal(draw_of()("mine").uniform(5), draw_of()("mine").uniform(5))


@pytest.mark.parametrize(("window", "expected"), [(2, [1, 1, 2.5, 5]), (None, [1, 1, 2.5, 17 / 3])])
def test_a_baseline_is_the_mean_of_earlier_batches(engine, window, expected):
    baseline = Baseline(window)
    baseline.recent, baseline.batches = baseline.recent[None], baseline.batches[None]
    baseline.bind(1, engine, "float32")
    found = [baseline(torch.tensor([[value]])).item() for value in (1, 2, 4, 8)]
    assert found == pytest.approx(expected)


def test_an_ordinary_module_is_the_same_run_by_run_as_all_at_once_on_a_gpu(engine, tmp_path):
    game = cohort_of([guide_run(tmp_path, "pointing", seed) for seed in range(3)], engine).game
    eye, x = game.sender.encoder, torch.randn(3, 5, 3, generator=torch.Generator().manual_seed(0))
    eye[2].forward.args[1].p = 0  # dropout would draw differently
    assert not torch.equal(*eye[0].weight[:2])
    state = {name: tensor.clone() for name, tensor in eye.state_dict().items()}
    single = nn.Sequential(nn.Linear(3, 32), nn.BatchNorm1d(32))
    assert_close([eye(x)], [all_at_once(single, state, ((x,), {}))])
    assert_close(eye.state_dict().values(), state.values())
