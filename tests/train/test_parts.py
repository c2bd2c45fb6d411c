import math

import pytest
import torch

from repro.agents import Baseline, Choose, Draw
from repro.ops.uniform import make_keys
from repro.train import modules
from tests.ops.problems import assert_close, gradients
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


def test_each_run_may_have_its_own_temperature(either_engine):
    part = Choose()
    part.bind(2, either_engine, "float32")
    logits = torch.tensor([0, math.log(9)]).expand(2, 2, 2)
    relaxed = part.gumbel(logits, None, torch.tensor([[2.0], [1.0]]))
    assert relaxed[..., 1].flatten().tolist() == pytest.approx([0.75, 0.75, 0.9, 0.9])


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


def test_a_modules_hooks_and_attributes_act_on_each_run_once(engine, tmp_path):
    runs = [guide_run(tmp_path, "pointing", seed) for seed in range(2)]
    dropout, x = cohort_of(runs, engine).game.sender.encoder[2], torch.ones(2, 5)
    dropout.p = 0
    dropout.register_forward_hook(lambda module, inputs, y: y + y.dim())
    assert torch.equal(dropout(x), x + 1)


def test_an_ordinary_module_is_the_same_run_by_run_as_all_at_once_on_a_gpu(
    engine, tmp_path, monkeypatch
):
    def results():
        runs = [guide_run(tmp_path, "pointing", seed) for seed in range(3)]
        eye = cohort_of(runs, engine).game.sender.encoder
        eye[2].p = 0  # dropout would draw differently
        assert not torch.equal(*eye[0].weight[:2])
        y = eye(torch.randn(3, 5, 3, generator=torch.Generator().manual_seed(0)))
        return y, *eye.buffers(), *gradients([y], eye.parameters())

    looped = results()
    monkeypatch.setattr(modules, "_is_mappable", lambda _: True)
    assert_close(results(), looped)
