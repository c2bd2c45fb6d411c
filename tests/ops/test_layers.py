"""The ops that have no recurrence."""

import pytest
import torch
from hypothesis import given
from torch import nn

from repro.ops.choose import choose
from repro.ops.encode import encode, encoder_weights, in_patch_order
from repro.ops.layout import Weight
from repro.ops.linear import linear
from repro.ops.native import check_faults
from repro.ops.update import Descent, update
from tests.ops.problems import (
    BACKENDS,
    EACH_PRECISION,
    SMALL,
    Problem,
    Sizes,
    assert_agrees,
    assert_close,
    by_weight,
    gradients,
    odd_sizes,
)


def affine_layer(p, backend):
    H, V = p.sizes[3:5]
    return p.layer({"weight": Weight((H, V), H), "bias": Weight((V,), H)}, backend)


def mapped(p, backend):
    (flat, spec), x = affine_layer(p, backend), p.normal(p.sizes.batch, p.sizes.hidden)
    y = linear(flat, x, spec)
    return y, *gradients([y], [flat, x])


def chosen(p, backend):
    logits = p.normal(p.sizes.batch, p.sizes.alphabet)
    choice = choose(logits, p.uniforms, backend)
    return *choice, choose(logits, None, backend).symbols, *gradients(choice[1:], [logits])


def encoded(p, backend, side, channels, tanh):
    flat, spec = p.layer(encoder_weights(side, *channels, p.sizes.hidden), backend)
    pixels, pictures = p.integers(256, 9, side * side * 3)[0].byte(), p.integers(9, p.sizes.batch)
    moments = p.normal(2, channels[1]).detach().abs()
    codes = encode(flat, moments, pixels, pictures, spec, True, tanh)
    with torch.no_grad():
        evaluated = encode(flat, moments, pixels, pictures, spec, False, tanh)
    return codes, moments, evaluated, *by_weight(*gradients([codes], [flat]), spec)


@pytest.mark.parametrize("results", [mapped, chosen])
@given(sizes=odd_sizes)
def test_values_and_gradients_agree_at_odd_sizes(device, results, sizes):
    assert_agrees(results, sizes, device)


@EACH_PRECISION
@pytest.mark.parametrize("results", [mapped, chosen])
def test_a_batch_of_several_parts_agrees(device, results, precision):
    assert_agrees(results, Sizes(2, 1100, 1, 300, 5, precision=precision), device)


@EACH_PRECISION
@pytest.mark.parametrize(("inputs", "outputs"), [(129, 1), (258, 146), (131, 276), (700, 19)])
def test_a_deep_map_with_a_few_odd_columns_agrees(device, inputs, outputs, precision):
    sizes = SMALL._replace(hidden=inputs, alphabet=outputs, precision=precision)
    assert_agrees(mapped, sizes, device)


@BACKENDS
def test_bfloat16_rounds_operands_to_nearest_even_and_no_sum(device, backend):
    p = Problem(Sizes(1, 1, 1, 3, 1, precision="bfloat16"), device)
    flat, spec = affine_layer(p, backend)
    flat.data.copy_(torch.tensor([1 + 2**-9, 1, 1, 2**-20]))
    x = torch.tensor([[[1 + 2**-8, 1 + 3 * 2**-8, 2**-15]]], device=device)
    assert linear(flat, x, spec).item() == 1 + (1 + 2**-6) + 2**-15 + 2**-20


@BACKENDS
def test_a_masked_option_is_never_chosen_and_spoils_no_gradient(device, backend):
    p = Problem(SMALL, device)
    logits = p.normal(SMALL.batch, 3)
    masked = logits + torch.tensor([0, -torch.inf, 0], device=device)
    choice = choose(masked, p.uniforms, backend)
    assert choice.symbols.unique().tolist() == [0, 2]
    assert gradients([choice.entropy], [logits])[0].isfinite().all()


@EACH_PRECISION
@pytest.mark.parametrize(
    ("side", "channels", "batch"), [(8, (3, 5), 7), (16, (16, 32), 21), (32, (17, 9), 140)]
)
@pytest.mark.parametrize("tanh", [False, True])
def test_the_patch_encoder_agrees(device, side, channels, batch, precision, tanh):
    sizes = SMALL._replace(batch=batch, precision=precision)
    assert_agrees(encoded, sizes, device, side=side, channels=channels, tanh=tanh)


def test_the_patch_encoder_agrees_on_more_parts_than_a_tape_has(device):
    sizes = SMALL._replace(runs=1, batch=17_000)
    assert_agrees(encoded, sizes, device, side=8, channels=(3, 5), tanh=True)


def test_the_patch_encoder_is_two_convolutions():
    p = Problem(SMALL._replace(runs=1))
    flat, spec = p.layer(encoder_weights(16, 3, 5, 9), "reference")
    w = {name: weight[0] for name, weight in spec.layout.unpack(flat.data).items()}
    first, second = nn.Conv2d(3, 3, 4, 4), nn.Conv2d(3, 5, 2, 2, bias=False)
    norm, leak = nn.BatchNorm2d(5), nn.LeakyReLU(0.2)
    first.weight.data = w["patch.weight"].view(4, 4, 3, 3).permute(3, 2, 0, 1)
    second.weight.data = w["block"].view(2, 2, 3, 5).permute(3, 2, 0, 1)
    first.bias.data, norm.weight.data, norm.bias.data = (
        w["patch.bias"],
        w["norm.scale"],
        w["norm.shift"],
    )
    pictures = p.integers(256, 6, 16, 16, 3)[0].byte()
    x = nn.Sequential(first, leak, second, norm, leak)(pictures.permute(0, 3, 1, 2) / 255)
    expected = x.permute(0, 2, 3, 1).flatten(1) @ w["out"], norm.running_mean, norm.running_var

    moments = torch.stack([torch.zeros(5), torch.ones(5)])[None]
    codes = encode(flat, moments, in_patch_order(pictures), torch.arange(6)[None], spec, True)
    assert_close([codes[0], *moments[0]], expected)


def test_a_picture_that_is_not_there_is_refused(device):
    p = Problem(SMALL, device)
    flat, spec = p.layer(encoder_weights(8, 3, 5, 9), "native")
    pixels = p.integers(256, 3, 192)[0].byte()
    with pytest.raises(RuntimeError, match="picture"):  # noqa: PT012  CUDA reports late
        encode(flat, p.normal(2, 5).detach(), pixels, p.lengths, spec, training=True)
        check_faults(device)


@BACKENDS
@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.RMSprop])
def test_updates_are_torchs_own_with_each_runs_rate_and_clip(device, backend, kind):
    p, rates, clips = Problem(SMALL, device), [0.1, 0.003], [torch.inf, 0.5]
    weights = p.normal(70_001).detach()
    theirs = [row.clone().requires_grad_() for row in weights]
    optimisers = [kind([row], lr=rate) for row, rate in zip(theirs, rates, strict=True)]
    mean = torch.zeros_like(weights) if kind is torch.optim.Adam else None
    columns = (torch.tensor(values, device=device)[:, None] for values in (rates, clips))
    descent = Descent(weights, mean, torch.zeros_like(weights), *columns)
    for step in range(3):
        gradient = p.normal(70_001).detach()
        update(descent, gradient, torch.tensor(step, device=device), backend)
        for row, optimiser, own, clip in zip(theirs, optimisers, gradient, clips, strict=True):
            row.grad = own.clamp(-clip, clip)
            optimiser.step()
    assert_close(weights, theirs)
