"""Wide cells, which a GPU takes past a size, at every size and on the CPU too."""

import pytest
import torch
from hypothesis import given, strategies

from repro.ops import selfcheck, wide
from repro.ops.native import check_faults
from repro.ops.send import Sending, send
from tests.ops import test_receive, test_send
from tests.ops.problems import (
    EACH_CELL,
    EACH_PRECISION,
    SMALL,
    Problem,
    assert_agrees,
    assert_close,
    assert_repeated,
    odd_sizes,
)


@pytest.fixture(autouse=True, scope="module")
def always_wide(device):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(wide.thresholds, device, 0)
        yield


@EACH_CELL
@EACH_PRECISION
def test_each_cell_agrees_from_each_start_and_with_each_head(device, cell, precision):
    sizes = SMALL._replace(cell=cell, precision=precision)
    for number, start in enumerate(test_send.STARTS):
        assert_agrees(test_send.results, sizes, device, start=start, force_end=number % 2 == 0)
    for head in test_receive.HEADS:
        assert_agrees(test_receive.results, sizes, device, head=head)


@given(sizes=odd_sizes, force_end=strategies.booleans())
def test_values_and_gradients_agree_at_odd_sizes(device, sizes, force_end):
    assert_agrees(test_send.results, sizes, device, start="two maps", force_end=force_end)
    assert_agrees(test_receive.results, sizes, device, head="impatient")


@EACH_CELL
@pytest.mark.parametrize("how", [{}, {"force_end": True, "by_step": True}, {"never_end": True}])
@pytest.mark.parametrize("is_sampled", [False, True])
def test_it_chooses_the_references_symbols(device, cell, how, is_sampled):
    def said(backend, device):
        p = Problem(SMALL._replace(cell=cell, batch=300), device)
        own = test_send.Speaker(p, backend)
        uniforms = p.uniforms if is_sampled else None
        return send(own.flat, own.inputs, own.spec, Sending(own.max_len, **how), uniforms)[:4]

    assert_close(said("native", device), said("reference", "cpu"))


def test_it_is_the_way_taken_and_repeats_bit_for_bit(device, monkeypatch):
    calls, real = [], wide.unroll
    monkeypatch.setattr(wide, "unroll", lambda *given: calls.append(1) or real(*given))
    first, second = (test_send.results(Problem(SMALL, device), "native", "objects") for _ in "12")
    assert_repeated(first, second)
    assert len(calls) == 2
    assert selfcheck.disagreements(device) == []


def test_a_symbol_outside_the_alphabet_is_refused(device):
    def hear():
        p = Problem(SMALL, device)
        p.symbols[0, 0, 0] = 99
        with torch.no_grad():
            test_receive.results(p, "native", "last")
        check_faults(device)

    with pytest.raises(RuntimeError, match="symbol"):
        hear()
