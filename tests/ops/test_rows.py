"""Attention, rows of a table, attributes' choices and populations' updates."""

from collections import Counter

import pytest
import torch
from hypothesis import given, strategies
from scipy import stats

from repro.ops.attend import attend, consult
from repro.ops.choose import choose_each
from repro.ops.native import check_faults
from repro.ops.rows import distinct, match
from repro.ops.update import Descent, update
from repro.train import Adam
from tests.ops.problems import (
    BACKENDS,
    SMALL,
    Problem,
    Sizes,
    assert_agrees,
    assert_close,
    gradients,
    odd_sizes,
)


def attended(p, backend, heads, last_only):
    _, B, T, H = p.sizes[:4]
    projections = p.normal(B, T, 3 * H * heads)
    result = attend(projections.split(1 if last_only else T, dim=2), heads, backend)
    return result, *gradients([result], [projections])


@given(sizes=odd_sizes, heads=strategies.integers(1, 3), last_only=strategies.booleans())
def test_attention_agrees(device, sizes, heads, last_only):
    assert_agrees(attended, sizes, device, heads=heads, last_only=last_only)


def test_the_reference_is_torchs_own_attention():
    projections = Problem(SMALL).normal(3, 20, 36)
    each = (x.unflatten(3, (4, 3)).transpose(2, 3) for x in projections.chunk(3, dim=3))
    theirs = torch.nn.functional.scaled_dot_product_attention(*each, is_causal=True)
    assert_close([attend([projections], 4, "reference")], [theirs.transpose(2, 3).flatten(3)])


@BACKENDS
def test_without_queries_or_keys_a_position_takes_the_mean_so_far(device, backend):
    projections = torch.tensor([[[[0.0, 0, 1], [0, 0, 2], [0, 0, 6]]]], device=device)
    assert attend([projections], 1, backend).flatten().tolist() == pytest.approx([1, 1.5, 3])


def consulted(p, backend):
    _, B, T, H = p.sizes[:4]
    queries, memory = p.normal(B, 3, H), p.normal(B, T, H)
    result = consult(queries / 4, memory, p.lengths, backend)
    return result, *gradients([result], [queries, memory])


@given(sizes=odd_sizes)
def test_attention_over_another_message_agrees(device, sizes):
    assert_agrees(consulted, sizes, device)


@BACKENDS
def test_amsgrad_and_a_limit_on_the_norm_are_torchs(device, backend):
    p, ours = Problem(SMALL, device), Adam(norm=5.0, amsgrad=True)
    weights = p.normal(70).detach()
    theirs, descent = (
        [row.clone().requires_grad_() for row in weights],
        ours.start("w", weights, 0.1),
    )
    optimiser = torch.optim.Adam(theirs, 0.1, amsgrad=True)
    for step in range(40):
        gradient = p.normal(70).detach() * (1 if step < 2 else 1e-3)
        update(descent, *ours.limited([gradient]), torch.tensor(step, device=device), backend)
        for row, own in zip(theirs, gradient, strict=True):
            row.grad = own.clone()
            torch.nn.utils.clip_grad_norm_(row, 5)
        optimiser.step()
    assert_close(weights, theirs)


def matched(p, backend):
    _, B, T, H, V = p.sizes[:5]
    queries, table, rows = p.normal(B, T, H), p.normal(V, H).detach()[0], p.integers(V, B, 4)
    scores = match(queries, table, rows, backend)
    assert (
        torch.equal(match(queries, table, rows.flip(2), backend).flip(3), scores)
        or backend != "native"
    )
    return scores, *gradients([scores], [queries])


@given(sizes=odd_sizes)
def test_scores_agree_and_move_with_their_candidates(device, sizes):
    assert_agrees(matched, sizes, device)


def drawn(p, backend, spare):
    numbers = distinct(p.uniforms, p.lengths * spare + p.sizes.max_len, backend)
    assert (numbers.sort(2).values.diff(dim=2) > 0).all()
    return [numbers]


@given(sizes=odd_sizes, spare=strategies.sampled_from([0, 1, 3, 100_000]))
def test_distinct_numbers_agree_and_never_repeat(device, sizes, spare):
    assert_agrees(drawn, sizes, device, spare=spare)


@BACKENDS
@pytest.mark.parametrize(("count", "sets"), [(5, 10), (9, 84)])
def test_every_set_is_as_likely_as_another(device, backend, count, sets):
    p = Problem(Sizes(1, 5000, 3, 1, 1), device)
    numbers = distinct(p.uniforms, torch.full_like(p.lengths, count), backend)[0]
    found = Counter(map(frozenset, numbers.tolist()))
    assert len(found) == sets
    assert stats.chisquare(list(found.values())).pvalue > 0.001


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: distinct(p.uniforms, p.lengths - 1, "native"), "fewer rows"),
        (
            lambda p: match(p.normal(21, 1, 2), p.normal(3, 2)[0], p.symbols, "native"),
            "out of range",
        ),
        (lambda p: attend([p.normal(2, 3, 15)], 2, "native"), "divide the hidden size"),
    ],
)
def test_bad_input_is_refused(device, call, message):
    with pytest.raises(RuntimeError, match=message):  # noqa: PT012  CUDA reports late
        call(Problem(SMALL, device))
        check_faults(device)


def chosen(p, backend):
    logits = p.normal(p.sizes.batch, sum(p.VALUES))
    found = choose_each(logits, p.VALUES, backend)
    return *found, *gradients(found[1:], [logits])


@pytest.mark.parametrize("batch", [1, 300])
def test_each_attribute_is_chosen_apart(device, batch):
    assert_agrees(chosen, SMALL._replace(batch=batch), device)


@BACKENDS
def test_only_the_seated_member_moves_and_it_goes_by_its_own_age(device, backend):
    p = Problem(SMALL, device)
    weights, gradient = p.normal(3 * 70).detach(), p.normal(70).detach()
    moments = [torch.ones_like(weights), torch.ones_like(weights)]
    before, rate = weights.clone(), torch.full((2, 1), 0.1, device=device)
    member, ages = (
        torch.tensor(
            [
                [[2], [0]],
            ],
            device=device,
        )[0],
        torch.tensor([[5, 5, 0], [0, 7, 7]], device=device),
    )
    descent = Descent(weights, *moments, rate, rate * 1e9, member, ages)
    update(descent, gradient, torch.tensor(99, device=device), backend)
    played = (ages == 0)[..., None].expand(-1, -1, 70).flatten(1)
    assert torch.equal(weights[~played], before[~played])
    assert all((moment[~played] == 1).all() for moment in moments)
    # Adam's first step is the rate, against the gradient's sign, whatever moments were left.
    assert_close([(weights - before)[played]], [-0.1 * gradient.sign().flatten()])
