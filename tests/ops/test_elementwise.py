import itertools

import pytest
import torch

from repro.ops import elementwise
from repro.ops.native import extension

TYPES = torch.float32, torch.float64, torch.int64, torch.bool


def values(dtype, *shape, seed=0):
    """With ties, zeros of both signs, and whatever is not finite."""
    x = torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64) * 3
    if dtype.is_floating_point and x.numel() > 6:
        x.view(-1)[:6] = torch.tensor([0, -0.0, 1, torch.inf, torch.nan, 1e-40])
    return x > 0 if dtype == torch.bool else x.to(dtype)


def assert_same_bits(name, *args):
    expected = getattr(torch.ops.aten, name)(*args)
    program, out = extension().Program(), torch.ones_like(expected)
    assert elementwise.add_to(program, name, args, {}, out)
    program()
    torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "eq", "lt", "le", "gt", "ge"])
def test_every_pair_of_types_gives_torchs_bits(name):
    for first, second in itertools.product(TYPES, repeat=2):
        if name == "sub" and torch.bool in (first, second):
            continue
        a = values(first, 2, 300, 3)
        others = (
            values(second, 2, 3, 300, seed=1).mT,
            values(second, 2, 1, 1),
            values(second),
            0.1,
            3,
        )
        for b in others:
            if name != "div" or torch.result_type(a, b).is_floating_point:
                assert_same_bits(name, a, b)


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_choices_and_limits_give_torchs_bits(dtype):
    a = values(dtype, 3, 1, 41)
    assert_same_bits("neg", a)
    assert_same_bits("clone", a[:, :, ::2])
    assert_same_bits("clamp", a, 0.3)
    assert_same_bits("clamp", a, -1, 2.1)
    for other in TYPES:
        assert_same_bits("where", values(torch.bool, 3, 5, 1), a, values(other, 41))


def test_a_sum_in_place_converts_as_torch_does():
    ours, theirs, added = values(TYPES[0], 50), values(TYPES[0], 50), values(TYPES[1], 50, seed=1)
    program = extension().Program()
    assert elementwise.add_to(program, "add_", (ours, added), {}, ours)
    for _ in range(3):
        program()
        theirs.add_(added)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)


def test_anything_else_is_left_to_torch():
    x, program = torch.ones(2, 2), extension().Program()
    for name, args, kwargs, out in [
        ("exp", [x], {}, x),
        ("add", [x, x], {"alpha": 2}, x),
        ("div", [x, x], {"rounding_mode": "floor"}, x),
        ("clone", [x.half()], {}, x.half()),
        ("_to_copy", [x], {}, x.long()),
        ("neg", [x], {}, torch.ones(2, 2, 2, 2)),
    ]:
        assert not elementwise.add_to(program, name, args, kwargs, out)
    assert not len(program)
