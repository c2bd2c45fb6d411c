import itertools

import pytest
import torch
from hypothesis import given, strategies
from scipy import stats

from repro.ops.layout import affine_weights
from repro.ops.native import check_faults, kernel_threads
from repro.ops.send import Sending, send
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

STARTS = "state", "both states", "objects", "affine", "two maps"


class Speaker:
    def __init__(self, p, backend, start="state"):
        _, B, self.max_len, H, _, cell, _ = p.sizes
        self.values = p.VALUES if start == "objects" else None
        maps = {"objects": 1, "affine": 1, "two maps": 1 + (cell == "lstm")}.get(start, 0)
        width = sum(p.VALUES) if maps else H * (1 + (start == "both states" and cell == "lstm"))
        weights = {}
        for name in ["to_h", "to_c"][:maps]:
            weights |= affine_weights(name, width, H)
        self.flat, self.spec = p.sender(backend, weights)
        self.inputs = p.objects if self.values else p.normal(B, width)
        self.weights = self.spec.layout.unpack(self.flat.data)

    def __call__(self, force_end=False, **options):
        how = Sending(self.max_len, force_end, self.values)
        return send(self.flat, self.inputs, self.spec, how, keep_policy=True, **options)


def results(p, backend, start="state", force_end=False):
    speaker = Speaker(p, backend, start)
    message = speaker(force_end, given=p.given)
    learning = [x for x in (speaker.flat, speaker.inputs) if x.requires_grad]
    d_flat, *d_inputs = gradients(message[2:], learning)
    return *message, *by_weight(d_flat, speaker.spec), *d_inputs


@at_study_sizes
@pytest.mark.parametrize(("start", "force_end"), [("two maps", False), ("objects", True)])
def test_values_and_gradients_agree_at_the_studies_sizes(device, sizes, start, force_end):
    assert_agrees(results, sizes, device, start=start, force_end=force_end)


@EACH_CELL
@pytest.mark.parametrize("start", STARTS)
def test_each_cell_agrees_from_each_start(device, cell, start):
    assert_agrees(results, SMALL._replace(cell=cell), device, start=start)


@given(sizes=odd_sizes, start=strategies.sampled_from(STARTS), force_end=strategies.booleans())
def test_values_and_gradients_agree_at_odd_sizes(device, sizes, start, force_end):
    assert_agrees(results, sizes, device, start=start, force_end=force_end)


def test_threads_change_no_bit(device):
    sizes = Sizes(1, 1100, 4, 21, 5, precision="bfloat16")
    alone = results(Problem(sizes, device), "native", "objects")
    with kernel_threads(3):
        assert_repeated(alone, results(Problem(sizes, device), "native", "objects"))


@at_study_sizes
@pytest.mark.parametrize("start", ["state", "objects"])
def test_each_symbol_is_where_its_uniform_falls(device, sizes, start):
    p = Problem(sizes, device)
    speaker = Speaker(p, "native", start)
    message = speaker(uniforms=p.uniforms)
    assert_close(message, speaker(given=message.symbols))
    upper = message.policy.double().exp().cumsum(3)
    lower = torch.nn.functional.pad(upper, (1, 0))
    low, high = (edge.gather(3, message.symbols[..., None])[..., 0] for edge in (lower, upper))
    spoken = torch.arange(sizes.max_len, device=device) < message.lengths[..., None]
    assert ((low - 1e-5 <= p.uniforms) & (p.uniforms <= high + 1e-5))[spoken].all()


def test_greedy_speech_agrees_with_and_without_a_tape(device):
    sizes = Sizes(2, 600, 6, 18, 5)
    speaker = Speaker(Problem(sizes, device), "native")
    with torch.no_grad():
        untaped = speaker()
    assert_close(untaped, Speaker(Problem(sizes), "reference")())
    assert_repeated(untaped, speaker())


@BACKENDS
def test_messages_are_sampled_as_often_as_their_probabilities_say(device, backend):
    speaker, draws = Speaker(Problem(Sizes(1, 1, 3, 6, 3), device), backend), 6000
    rows = itertools.product(range(3), repeat=3)
    messages = torch.tensor([[r for r in rows if sorted(r, key=(0).__eq__) == list(r)]]).to(device)
    state = speaker.inputs.detach()

    speaker.inputs = state.expand(1, messages.shape[1], -1)
    probability = speaker(given=messages).log_prob[0].detach().double().exp().cpu()
    assert probability.sum().item() == pytest.approx(1, abs=1e-5)
    speaker.inputs = state.expand(1, draws, -1)
    uniforms = torch.rand(1, draws, 3, generator=torch.Generator().manual_seed(0)).to(device)
    counts = (speaker(uniforms=uniforms).symbols[0, :, None] == messages).all(2).sum(0).cpu()
    assert stats.chisquare(counts, draws * probability / probability.sum()).pvalue > 0.001


@EACH_CELL
def test_the_reference_is_torchs_own_cell(cell):
    speaker = Speaker(Problem(Sizes(1, 4, 3, 7, 5, cell)), "reference")
    w = {name: weight[0] for name, weight in speaker.weights.items()}
    theirs = getattr(torch.nn, f"{cell.upper()}Cell")(7, 7)
    theirs.weight_ih.data, theirs.bias_ih.data = w["input.weight"].T, w["input.bias"]
    theirs.weight_hh.data, theirs.bias_hh.data = w["w_hh"].T, w["b_hh"]
    h, log_prob, entropy = speaker.inputs[0], 0, 0
    state = (h, torch.zeros_like(h)) if cell == "lstm" else h
    for fed, chosen in itertools.pairwise([5, 2, 4, 1]):
        state = theirs(w["embedding"][[fed] * 4], state)
        h = state[0] if cell == "lstm" else state
        policy = torch.distributions.Categorical(logits=h @ w["out.weight"] + w["out.bias"])
        log_prob += policy.log_prob(torch.tensor(chosen))
        entropy += policy.entropy()
    message = speaker(given=torch.tensor([[[2, 4, 1]] * 4]))
    assert_close([message.log_prob[0], message.entropy[0]], [log_prob, entropy])


@BACKENDS
@pytest.mark.parametrize(
    ("cell", "weight", "values", "first", "expected"),
    [
        ("gru", "w_hh", [0, 0, 0], 1, [0.5, 0.25, 0.125]),
        ("gru", "b_hh", [0, 0, 1], 0, [0.231059]),  # the reset gate scales this bias
        ("rnn", "w_hh", [1], 1, [0.761594, 0.642015]),
    ],
)
def test_states_are_those_worked_by_hand(device, backend, cell, weight, values, first, expected):
    p = Problem(Sizes(1, 1, len(expected), 1, 2, cell), device)
    speaker = Speaker(p, backend)
    speaker.flat.data.zero_()
    speaker.inputs.data.fill_(first)
    speaker.weights[weight].copy_(torch.tensor(values))
    speaker.weights["out.weight"][..., 1] = 1  # so that the log odds are the state
    policy = speaker(given=torch.ones_like(p.symbols)).policy[0, 0]
    assert (policy[:, 1] - policy[:, 0]).tolist() == pytest.approx(expected, abs=2e-6)


@BACKENDS
def test_nothing_after_an_end_mark_counts(device, backend):
    p, junk = Problem(SMALL, device), Problem(SMALL, device)
    is_end = (p.given == 0).long()
    junk.given = p.given.masked_fill(is_end.cumsum(2) > is_end, 10**9)
    assert not torch.equal(p.given, junk.given)
    assert_repeated(results(p, backend), results(junk, backend), backend)
    check_faults(device)


@BACKENDS
def test_lengths_count_the_end_mark_and_sums_stop_there(device, backend):
    symbols = torch.tensor([[[1, 2, 3], [1, 0, 5], [0, 5, 5]]], device=device)
    message = Speaker(Problem(Sizes(1, 3, 3, 4, 6), device), backend)(given=symbols)
    assert message.lengths.tolist() == [[3, 2, 1]]
    assert message.symbols.tolist() == [[[1, 2, 3], [1, 0, 0], [0, 0, 0]]]
    steps = torch.distributions.Categorical(logits=message.policy[0, 1, :2])
    expected = steps.log_prob(symbols[0, 1, :2]).sum(), steps.entropy().sum()
    assert_close([message.log_prob[0, 1], message.entropy[0, 1]], expected)


@BACKENDS
def test_a_forced_end_mark_is_free(device, backend):
    p = Problem(SMALL, device)
    speaker, never_ending = Speaker(p, backend), torch.ones_like(p.symbols)
    forced = speaker(force_end=True, given=never_ending)
    assert forced.symbols[0, 0].tolist() == [1, 1, 1, 1, 0]
    assert (forced.lengths == 5).all()
    speaker.max_len = 4
    assert_close(forced[2:4], speaker(given=never_ending[..., :4])[2:4])


@BACKENDS
def test_max_len_zero_is_refused(device, backend):
    speaker = Speaker(Problem(SMALL, device), backend)
    speaker.max_len = 0
    with pytest.raises(ValueError, match="max_len must be at least 1"):
        speaker()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_diverged_run_keeps_to_the_alphabet_and_to_itself(device, precision):
    p = Problem(SMALL._replace(precision=precision), device)
    speaker = Speaker(p, "native")
    healthy = speaker(uniforms=p.uniforms)
    speaker.weights["w_hh"][0] = torch.nan
    message = speaker(uniforms=p.uniforms)
    assert message.log_prob[0].isnan().all()
    assert ((message.symbols >= 0) & (message.symbols < SMALL.alphabet)).all()
    assert torch.equal(message.log_prob[1], healthy.log_prob[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: {"given": p.symbols + 4}, "outside the alphabet"),
        (lambda p: {"given": p.symbols - 9}, "outside the alphabet"),
        (lambda p: {"given": p.symbols.int()}, "given must be torch.int64"),
        (lambda p: {"uniforms": p.uniforms.double()}, "uniforms must be torch.float32"),
        (lambda p: {"uniforms": p.uniforms[:1]}, r"shape \[2, 21, 5\], not \[1, 21, 5\]"),
    ],
)
def test_bad_input_is_refused(device, change, message):
    p = Problem(SMALL, device)
    with pytest.raises(RuntimeError, match=message):  # noqa: PT012  CUDA reports late
        Speaker(p, "native", "objects")(**change(p))
        check_faults(device)


@pytest.mark.parametrize("value", [-1, 3])
def test_an_object_with_no_row_is_refused(device, value):
    p = Problem(SMALL, device)
    p.objects[1, 2, 0] = value
    with pytest.raises(RuntimeError, match="outside"):  # noqa: PT012
        Speaker(p, "native", "objects")()
        check_faults(device)


def test_sizes_past_the_limit_are_refused(device):
    with pytest.raises(RuntimeError, match="hidden size must be from 1 to 800, not 801"):
        Speaker(Problem(Sizes(1, 1, 1, 801, 2), device), "native")()
