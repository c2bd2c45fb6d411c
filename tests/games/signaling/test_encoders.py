import pytest
import torch
from repro.games.signaling.agents import agents_layout
from repro.games.weights import rmsprop
from torch import nn

from repro.games.signaling import encoders
from repro.games.signaling.encoders import CompactEncoder, PaperEncoder
from repro.ops.backend import Engine
from repro.ops.uniform import make_keys
from tests.conftest import CPU
from tests.games.signaling.small import small_run
from tests.ops.problems import assert_close


def compact_in_torch(w):
    first, second = nn.Conv2d(3, 16, 4, stride=4), nn.Conv2d(16, 32, 2, stride=2, bias=False)
    last = nn.Conv2d(32, 50, 2, bias=False)
    for layer, name in [(first, "patch.weight"), (second, "block"), (last, "out")]:
        outputs, inputs, side, _ = layer.weight.shape
        layer.weight.data = w[name].view(side, side, inputs, outputs).permute(3, 2, 0, 1)
    first.bias.data = w["patch.bias"][0]
    return nn.Sequential(
        first, nn.LeakyReLU(0.2), second, nn.BatchNorm2d(32), nn.LeakyReLU(0.2), last
    )


def paper_in_torch(w):
    widths, layers = [3, 50, 100, 200, 400, 800, 50], []
    for i in range(6):
        stride, padding = (2, 1) if i < 5 else (1, 0)
        layers.append(nn.Conv2d(widths[i], widths[i + 1], 4, stride, padding, bias=False))
        layers[-1].weight.data.copy_(w[f"conv{i}"][0].permute(0, 3, 1, 2))
        layers += [nn.BatchNorm2d(widths[i + 1])] * (0 < i < 5) + [nn.LeakyReLU(0.2)] * (i < 5)
    return nn.Sequential(*layers)


@pytest.mark.parametrize(
    ("encoder", "in_torch"),
    [(CompactEncoder(50, 16, 16, 32), compact_in_torch), (PaperEncoder(50, 128), paper_in_torch)],
)
def test_an_encoder_is_its_stack_of_torch_layers(either_engine, encoder, in_torch):
    flat, moments = (
        encoder.layout.initial(make_keys("a"), "native"),
        encoder.initial_moments()[None],
    )
    weights = encoder.layout.unpack(flat)
    shape = 3, encoder.resolution, encoder.resolution, 3
    pictures = torch.randint(256, shape, generator=torch.Generator().manual_seed(0)).byte()
    stack, x, pixels = (
        in_torch(weights),
        pictures.permute(0, 3, 1, 2) / 255,
        encoder.arrange(pictures),
    )

    assert_close([encoder.forward(weights, moments, pixels[None], True)[0]], [stack(x).flatten(1)])
    evaluated = encoder.evaluate(flat, moments, pixels, torch.tensor([[2, 0]]), either_engine)
    assert_close([evaluated[0]], [stack.eval()(x[[2, 0]]).flatten(1)])


def test_the_paper_encoder_in_bfloat16_stays_close_and_channels_last(monkeypatch):
    encoder, outputs, real = PaperEncoder(10, 128), [], nn.functional.conv2d
    weights = encoder.layout.unpack(encoder.layout.initial(make_keys("a"), "reference"))
    pixels = torch.randint(256, (1, 4, 128, 128, 3), generator=torch.Generator().manual_seed(0))
    inputs = weights, encoder.initial_moments()[None], pixels.byte(), True
    exact = encoder.forward(*inputs)

    monkeypatch.setattr(encoders, "_half_precision", lambda _: torch.autocast("cpu"))
    monkeypatch.setattr(
        nn.functional, "conv2d", lambda *a, **k: outputs.append(real(*a, **k)) or outputs[-1]
    )
    torch.testing.assert_close(encoder.forward(*inputs), exact, atol=0.03, rtol=0)
    assert [x.dtype for x in outputs] == [torch.bfloat16] * 5
    assert all(x.is_contiguous(memory_format=torch.channels_last) for x in outputs)


def test_the_native_encoder_agrees_over_many_pictures(device):
    encoder, generator = CompactEncoder(21, 16, 16, 32), torch.Generator().manual_seed(0)
    inputs = (
        torch.randn(2, encoder.layout.size, generator=generator) / 4,
        torch.rand(2, 2, 32, generator=generator) + 0.5,
        torch.randint(256, (50, 768), generator=generator).byte(),
        torch.randint(50, (2, 401), generator=generator),
    )
    ours = encoder.evaluate(*(x.to(device) for x in inputs), Engine(device, "native"))
    assert_close([ours], [encoder.evaluate(*inputs, Engine(CPU, "reference"))])


def test_weights_start_as_torchs_do():
    layout = agents_layout(small_run().settings)
    weights = layout.unpack(layout.initial(make_keys("a"), "reference"))
    for name, fan_in in [("encoder.patch.weight", 48), ("encoder.out", 128), ("w_hh", 50)]:
        assert 0.98 < weights[f"sender.{name}"].abs().max() * fan_in**0.5 <= 1
    assert weights["receiver.embedding"].std() == pytest.approx(1, abs=0.1)
    assert (weights["receiver.encoder.norm.scale"] == 1).all()
    assert not torch.equal(weights["sender.w_hh"], weights["receiver.w_hh"])


def test_rmsprop_is_torchs():
    ours, square_avg, theirs = torch.ones(5), torch.zeros(5), torch.ones(5)
    optimiser = torch.optim.RMSprop([theirs], lr=0.01)
    for theirs.grad in torch.randn(10, 5, generator=torch.Generator().manual_seed(0)):
        optimiser.step()
        rmsprop(ours, square_avg, theirs.grad, 0.01)
    torch.testing.assert_close(ours, theirs)
