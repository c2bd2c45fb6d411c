import pytest
import torch
from hypothesis import given, strategies

from repro.ops import receive
from repro.ops.native import check_faults, kernel_threads
from tests.ops.problems import (
    BACKENDS,
    EACH_CELL,
    SMALL,
    Problem,
    Sizes,
    assert_agrees,
    assert_close,
    assert_repeated,
    at_study_sizes,
    by_weight,
    gradients,
    odd_sizes,
)

HEADS = "last", "every", "compare", "classify", "impatient"


def results(p, backend, head):
    (flat, spec), candidates = p.receiver(backend), p.normal(p.sizes.batch, 3, p.sizes.hidden)
    heard, exact = (flat, p.symbols, p.lengths, spec), []
    if head == "compare":
        outputs = [receive.compare(*heard, candidates)]
    elif head in ("last", "every"):
        outputs = [receive.states(*heard, head == "every")]
    else:
        *outputs, choice = receive.classify(*heard, p.objects, p.VALUES, head == "impatient")
        exact = [choice] if p.sizes.precision == "float32" else []
    if not torch.is_grad_enabled():
        return outputs
    d_flat, d_candidates = gradients(outputs, [flat, candidates])
    return *outputs, *exact, *by_weight(d_flat, spec), d_candidates


@at_study_sizes
@pytest.mark.parametrize("head", ["compare", "impatient"])
def test_values_and_gradients_agree_at_the_studies_sizes(device, sizes, head):
    assert_agrees(results, sizes, device, head=head)


@EACH_CELL
@pytest.mark.parametrize("head", HEADS)
def test_each_cell_agrees_with_each_head(device, cell, head):
    assert_agrees(results, SMALL._replace(cell=cell), device, head=head)


@given(sizes=odd_sizes, head=strategies.sampled_from(HEADS))
def test_values_and_gradients_agree_at_odd_sizes(device, sizes, head):
    assert_agrees(results, sizes, device, head=head)


@pytest.mark.parametrize("head", HEADS)
def test_neither_threads_nor_a_tape_change_a_bit(device, head):
    sizes = Sizes(1, 1100, 4, 5, 3, precision="bfloat16")
    alone = results(Problem(sizes, device), "native", head)
    with kernel_threads(3):
        assert_repeated(alone, results(Problem(sizes, device), "native", head))
    with torch.no_grad():
        assert torch.equal(alone[0], results(Problem(sizes, device), "native", head)[0])


@EACH_CELL
def test_the_reference_is_torchs_own_network(cell):
    p = Problem(Sizes(1, 9, 6, 7, 5, cell))
    flat, spec = p.receiver("reference")
    w = {name: weight[0] for name, weight in spec.layout.unpack(flat.data).items()}
    theirs = getattr(torch.nn, cell.upper())(7, 7, batch_first=True)
    own = w["input.weight"].T, w["w_hh"].T, w["input.bias"], w["b_hh"]
    for parameter, value in zip(theirs.parameters(), own, strict=True):
        parameter.data.copy_(value)
    last = theirs(w["embedding"][p.symbols[0]])[0][torch.arange(9), p.lengths[0] - 1]
    logits = (last @ w["out.weight"] + w["out.bias"])[:, :3]
    cost = torch.nn.functional.cross_entropy(logits, p.objects[0, :, 0], reduction="none")
    heard = flat, p.symbols, p.lengths, spec
    guess = receive.classify(*heard, p.objects, p.VALUES)
    found = receive.states(*heard)[0], guess.cross_entropy[0, :, 0], guess.choice[0, :, 0]
    assert_close(found, [last, cost, logits.argmax(1)])


@BACKENDS
def test_nothing_past_a_messages_length_counts(device, backend):
    p, junk = Problem(SMALL, device), Problem(SMALL, device)
    junk.symbols[p.past_end] = 10**9
    assert_repeated(results(p, backend, "impatient"), results(junk, backend, "impatient"), backend)
    check_faults(device)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("symbols", 4, "outside the alphabet"),
        ("symbols", -1, "outside the alphabet"),
        ("lengths", 0, "outside 1 to max_len"),
        ("lengths", 6, "outside 1 to max_len"),
        ("objects", 3, "outside"),
        ("objects", -1, "outside"),
    ],
)
def test_bad_input_is_refused(device, field, value, message):
    p = Problem(SMALL, device)
    getattr(p, field)[1, 3] = value
    with pytest.raises(RuntimeError, match=message):  # noqa: PT012  CUDA reports late
        results(p, "native", "classify")
        check_faults(device)
    check_faults(device)


def carried(p, backend, from_zero):
    (flat, spec), (_, B, _, H, _, cell, _) = p.receiver(backend), p.sizes
    first = p.normal(B, H * (1 + (cell == "lstm")))
    outputs = receive.carry(flat, p.symbols, p.lengths, spec, None if from_zero else first)
    d_flat, d_first = gradients(outputs, [flat, first])
    return *outputs, *by_weight(d_flat, spec), d_first


@given(sizes=odd_sizes, from_zero=strategies.booleans())
def test_a_state_is_carried_in_and_out(device, sizes, from_zero):
    assert_agrees(carried, sizes, device, from_zero=from_zero)
