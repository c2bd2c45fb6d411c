"""Relaxed samples, and the sender's other options."""

import math

import pytest
import torch
from hypothesis import given, strategies

from repro.ops import receive
from repro.ops.choose import gumbel_noise
from repro.ops.send import Relaxing, Sending, send, send_mixtures
from tests.ops.problems import (
    BACKENDS,
    EACH_CELL,
    SMALL,
    Problem,
    Sizes,
    assert_agrees,
    assert_close,
    by_weight,
    gradients,
    odd_sizes,
)
from tests.ops.test_send import STARTS, Speaker

NO_NOISE = math.exp(-1)


def relaxed(speaker, uniforms, temperature=1.5, hard=False, never_end=False):
    how = Sending(speaker.max_len, values=speaker.values, never_end=never_end)
    temperatures = (
        temperature + torch.arange(len(uniforms), device=uniforms.device)[:, None].float()
    )
    relaxing = Relaxing(uniforms, temperatures, hard)
    return send_mixtures(speaker.flat, speaker.inputs, speaker.spec, how, relaxing)


def sent(p, backend, start="state", **options):
    speaker, (_, B, T, _, V) = Speaker(p, backend, start), p.sizes[:5]
    mixtures = relaxed(speaker, p.normal(B, T, V).detach().sigmoid(), **options)
    learning = [x for x in (speaker.flat, speaker.inputs) if x.requires_grad]
    d_flat, *d_inputs = gradients([mixtures], learning)
    return mixtures, *by_weight(d_flat, speaker.spec), *d_inputs


def heard(p, backend, every=True):
    (flat, spec), (_, B, T, _, V) = p.receiver(backend), p.sizes[:5]
    mixtures = p.normal(B, T, V)
    states = receive.states(flat, mixtures, torch.full_like(p.lengths, T), spec, every)
    d_flat, d_mixtures = gradients([states], [flat, mixtures])
    return states, *by_weight(d_flat, spec), d_mixtures


@given(sizes=odd_sizes, start=strategies.sampled_from(STARTS), flag=strategies.booleans())
def test_both_agents_agree_with_their_references_at_odd_sizes(device, sizes, start, flag):
    assert_agrees(sent, sizes, device, start=start, never_end=flag and sizes.alphabet > 1)
    assert_agrees(heard, sizes, device, every=flag)


@EACH_CELL
def test_hard_samples_and_batches_in_parts_agree(device, cell):
    sizes = Sizes(2, 600, 3, 5, 4, cell)
    assert_agrees(sent, SMALL._replace(cell=cell), device, hard=True)
    assert_agrees(sent, sizes, device, start="objects")
    assert_agrees(heard, sizes, device)


@EACH_CELL
def test_one_hots_are_heard_as_their_symbols(device, cell):
    p = Problem(SMALL._replace(cell=cell), device)
    (flat, spec), lengths = p.receiver("native"), torch.full_like(p.lengths, SMALL.max_len)
    one_hots = torch.nn.functional.one_hot(p.symbols, SMALL.alphabet).float()
    assert_close(*([receive.states(flat, x, lengths, spec, True)] for x in (one_hots, p.symbols)))


def with_odds(odds, device, backend, batch=1):
    speaker = Speaker(Problem(Sizes(1, batch, 1, 1, 2), device), backend)
    speaker.flat.data.zero_()
    speaker.weights["out.bias"][0, 1] = math.log(odds)
    return speaker, torch.full((1, batch, 1, 2), NO_NOISE, device=device)


@BACKENDS
@pytest.mark.parametrize(("temperature", "expected"), [(2, [0.25, 0.75]), (1, [0.1, 0.9])])
def test_a_temperature_flattens_the_sample(device, backend, temperature, expected):
    sample = relaxed(*with_odds(9, device, backend), temperature)
    assert sample.flatten().tolist() == pytest.approx(expected, abs=1e-6)


@BACKENDS
def test_a_straight_through_sample_is_one_hot_with_the_soft_gradient(device, backend):
    speaker, uniforms = with_odds(3, device, backend)
    sample = relaxed(speaker, uniforms, 1, hard=True).flatten()
    assert sample.tolist() == [0, 1]
    gradient = speaker.spec.layout.unpack(torch.autograd.grad(sample[1], speaker.flat)[0])
    assert gradient["out.bias"][0].tolist() == pytest.approx([-0.1875, 0.1875], abs=1e-6)


@BACKENDS
@pytest.mark.parametrize("temperature", [0.2, 5])
def test_hard_samples_follow_the_policy_at_any_temperature(device, backend, temperature):
    speaker, _ = with_odds(3, device, backend, 4000)
    uniforms = torch.rand(1, 4000, 1, 2, generator=torch.Generator().manual_seed(0)).to(device)
    share = relaxed(speaker, uniforms, temperature, hard=True)[..., 1].mean()
    assert share.item() == pytest.approx(0.75, abs=0.025)


@BACKENDS
def test_the_extreme_uniforms_give_finite_noise(device, backend):
    ends = torch.tensor([0, 2.0**-24, 1 - 2.0**-24])
    assert gumbel_noise(ends).tolist() == pytest.approx([-2.8115, -2.8115, 16.6355], abs=1e-4)
    speaker, uniforms = with_odds(1, device, backend)
    uniforms[0, 0, 0] = ends[[0, 2]]
    sample = relaxed(speaker, uniforms, 10).flatten()
    assert (10 * (sample[1] / sample[0]).log()).item() == pytest.approx(19.447, abs=1e-3)
    assert torch.autograd.grad(sample[1], speaker.flat)[0].isfinite().all()


def stepwise(p, backend):
    speaker, how = Speaker(p, backend), Sending(p.sizes.max_len, by_step=True)
    message = send(speaker.flat, speaker.inputs, speaker.spec, how, given=p.given)
    assert_close([x.sum(2) for x in message[2:4]], speaker(given=p.given)[2:4])
    return *message[:4], *gradients(message[2:4], [speaker.flat, speaker.inputs])


def test_each_steps_own_log_probability_and_entropy_agree(device):
    assert_agrees(stepwise, SMALL, device)


def endless(p, backend):
    speaker, how = Speaker(p, backend), Sending(p.sizes.max_len, never_end=True)
    p.uniforms[:, 0] = 0
    message = send(speaker.flat, speaker.inputs, speaker.spec, how, p.uniforms)
    assert message.symbols.min() == 1
    return *message[:4], *gradients(message[2:4], [speaker.flat])


def test_a_message_of_fixed_length_never_has_an_end_mark(device):
    assert_agrees(endless, SMALL, device)
