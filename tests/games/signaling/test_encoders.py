import pytest
import torch
from torch import nn

from repro.games.signaling import paper_encoder
from repro.games.signaling.pretraining import Pretraining, pretraining_settings
from repro.train.run import Run
from tests.games.signaling.small import small_run
from tests.ops.problems import assert_close
from tests.train.helpers import cohort_of

PAPER = {"encoder": "paper", "resolution": 128, "pictures_per_category": 5}


def paper_in_torch(w, widths, last):
    layers = []
    for i in range(6):
        stride, padding = (2, 1) if i < 5 else (1, 0)
        layers.append(nn.Conv2d(widths[i], widths[i + 1], 4, stride, padding, bias=False))
        layers[-1].weight.data.copy_(w[f"conv{i}"][0].permute(0, 3, 1, 2))
        layers += [nn.BatchNorm2d(widths[i + 1])] * (0 < i < 5) + [nn.LeakyReLU(0.2)] * (i < 5)
    return nn.Sequential(*layers, last)


@pytest.mark.parametrize(
    ("changes", "widths", "last"),
    [
        ({}, [3, 50, 100, 200, 400, 800, 50], nn.Identity()),
        ({"encoder": "narrow", "encoder_activation": "tanh"}, [3, *[50] * 6], nn.Tanh()),
    ],
)
def test_the_authors_encoders_are_their_stacks_of_torch_layers(engine, changes, widths, last):
    encoder = cohort_of([small_run(**PAPER | changes)], engine).game.sender.encoder
    stack, x = (
        paper_in_torch(encoder.weights, widths, last),
        encoder.pixels[:3].permute(0, 3, 1, 2) / 255,
    )
    assert_close([encoder(torch.tensor([[0, 1, 2]]))[0]], [stack(x).flatten(1)])
    evaluated = encoder.eval()(torch.tensor([[2, 0]]))
    assert_close([evaluated[0]], [stack.eval()(x[[2, 0]]).flatten(1)])


def test_the_paper_encoder_in_bfloat16_is_close_with_or_without_the_instructions(
    engine, monkeypatch
):
    def codes(precision, has_instructions=False):
        monkeypatch.setattr(paper_encoder, "_has_bfloat16", lambda: has_instructions)
        run = small_run(**PAPER, hidden=10, precision=precision)
        return cohort_of([run], engine).game.sender.encoder(torch.arange(4)[None])

    exact, emulated = codes("float32"), codes("bfloat16")
    assert 1e-4 < (emulated - exact).abs().max() < 0.03
    assert (codes("bfloat16", True) - emulated).norm() < (emulated - exact).norm()


def test_a_frozen_encoder_looks_up_what_it_would_compute(engine):
    run = small_run(pretraining="feature")
    frozen = small_run(pretraining="feature", frozen=True)
    own, theirs = (cohort_of([r], engine).game.sender.encoder for r in (run, frozen))
    theirs.load_state_dict(own.state_dict())
    theirs.freeze()
    pictures = torch.tensor([[5, 639, 0, 5]])
    assert_close([theirs(pictures)], [own.eval()(pictures)])


def test_tanh_ends_the_encoder_in_pretraining_too(engine):
    def codes(activation):
        run = small_run(pretraining="category", encoder_activation=activation)
        pretraining, _ = run.needs["sender.encoder"]
        return cohort_of([pretraining], engine).game.encoder(torch.arange(9)[None])

    assert_close([codes("tanh")], [codes("none").tanh()])


def test_weights_start_as_torchs_do(engine):
    game = cohort_of([small_run()], engine).game
    sender, receiver, encoder = (
        game.sender.weights,
        game.receiver.weights,
        game.sender.encoder.weights,
    )
    for weight, fan_in in [
        (encoder["patch.weight"], 48),
        (encoder["out"], 128),
        (sender["w_hh"], 50),
    ]:
        assert 0.98 < weight.abs().max() * fan_in**0.5 <= 1
    assert receiver["embedding"].std().item() == pytest.approx(1, abs=0.1)
    assert (encoder["norm.scale"] == 1).all()
    assert not torch.equal(sender["w_hh"], receiver["w_hh"])


def test_the_channels_that_a_gpu_adds_change_nothing(engine, monkeypatch):
    def trained():
        settings = small_run(**PAPER, hidden=5, batch_size=3, pretraining="autoencoder").settings
        cohort = cohort_of([Run(Pretraining, pretraining_settings(settings, "sender"), 0)], engine)
        loss = cohort.play(0)["loss"]
        gradients = torch.autograd.grad(loss.sum(), [*cohort.game.parameters()])
        return [loss, *gradients, *cohort.game.buffers()]

    plain = trained()
    monkeypatch.setattr(paper_encoder, "_padding", lambda _, channels: -channels % 8)
    for found, expected in zip(trained(), plain, strict=True):
        assert (found - expected).norm() <= 1e-3 * expected.norm()
