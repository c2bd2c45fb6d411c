import pytest
import torch
from hypothesis import given
from repro.ops.listen import listen

from repro.ops.native import check_faults
from repro.ops.selfcheck import Sizes
from tests.ops.problems import (
    Problem,
    assert_close,
    assert_repeated,
    at_study_sizes,
    gradients,
    odd_sizes,
)

SMALL = Sizes(runs=2, batch=21, max_len=5, hidden=9, alphabet=4)
EITHER_OUTPUT = pytest.mark.parametrize("every_state", [False, True])


def values_and_gradients(p, backend, every_state=False):
    states = listen(p.symbols, p.lengths, p.listener, backend, every_state=every_state)
    return states, *gradients([states], p.listener)


def assert_agrees(sizes, device, every_state):
    assert_close(
        values_and_gradients(Problem(sizes, device), "native", every_state),
        values_and_gradients(Problem(sizes), "reference", every_state),
    )


@at_study_sizes
@EITHER_OUTPUT
def test_values_and_gradients_agree_at_the_studies_sizes(device, sizes, every_state):
    assert_agrees(sizes, device, every_state)


@given(sizes=odd_sizes)
def test_values_and_gradients_agree_at_odd_sizes(device, sizes):
    assert_agrees(sizes, device, every_state=sizes.batch % 2 == 0)


@EITHER_OUTPUT
def test_many_messages_that_share_prefixes_agree_with_and_without_a_tape(device, every_state):
    sizes = Sizes(1, 1100, 4, 5, 3)
    assert_agrees(sizes, device, every_state)
    p = Problem(sizes, device)
    with torch.no_grad():
        untaped = listen(p.symbols, p.lengths, p.listener, "native", every_state=every_state)
    assert torch.equal(untaped, values_and_gradients(p, "native", every_state)[0])


def test_the_reference_is_torchs_own_lstm():
    p = Problem(Sizes(1, 9, 6, 7, 5))
    lstm = torch.nn.LSTM(5, 7, bias=False, batch_first=True)
    lstm.weight_ih_l0.data.copy_(p.listener.table[0].T)
    lstm.weight_hh_l0.data.copy_(p.listener.w_hh[0].T)
    states, _ = lstm(torch.eye(5)[p.symbols[0]])
    last = states[torch.arange(9), p.lengths[0] - 1]
    assert_close([listen(p.symbols, p.lengths, p.listener, "reference")[0]], [last])


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_nothing_past_a_messages_length_counts(device, backend):
    p = Problem(SMALL, device)
    clean = values_and_gradients(p, backend)
    p.symbols[p.past_end] = 10**9
    assert_repeated(clean, values_and_gradients(p, backend), backend)
    check_faults(device)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("symbols", 4, "outside the alphabet"),
        ("symbols", -1, "outside the alphabet"),
        ("lengths", 0, "outside 1 to max_len"),
        ("lengths", 6, "outside 1 to max_len"),
    ],
)
def test_bad_input_is_refused(device, field, value, message):
    p = Problem(SMALL, device)
    getattr(p, field)[1, 3] = value
    with pytest.raises(RuntimeError, match=message):  # noqa: PT012  CUDA reports late
        listen(p.symbols, p.lengths, p.listener, "native")
        check_faults(device)
    check_faults(device)
