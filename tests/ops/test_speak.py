import itertools

import pytest
import torch
from hypothesis import given
from repro.ops.speak import Speaker, speak
from scipy import stats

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
BACKENDS = pytest.mark.parametrize("backend", ["native", "reference"])


def run(p, backend, **options):
    return speak(p.h0, p.c0, p.speaker, p.max_len, backend, **options)


def values_and_gradients(p, backend, **options):
    speech = run(p, backend, keep_logits=True, **options)
    return *speech, *gradients(speech[2:], [p.h0, p.c0, *p.speaker])


def assert_agrees_for_given_symbols(sizes, device, force_end):
    here, there = Problem(sizes, device), Problem(sizes)
    assert_close(
        values_and_gradients(here, "native", given=here.given, force_end=force_end),
        values_and_gradients(there, "reference", given=there.given, force_end=force_end),
    )


@at_study_sizes
@pytest.mark.parametrize("force_end", [False, True])
def test_values_and_gradients_agree_at_the_studies_sizes(device, sizes, force_end):
    assert_agrees_for_given_symbols(sizes, device, force_end)


@given(sizes=odd_sizes)
def test_values_and_gradients_agree_at_odd_sizes(device, sizes):
    assert_agrees_for_given_symbols(sizes, device, force_end=sizes.batch % 2 == 0)


@at_study_sizes
def test_sampled_symbols_are_the_references_but_for_near_ties(device, sizes):
    p = Problem(sizes, device)
    speech = run(p, "native", uniforms=p.uniforms)
    logits = run(p, "reference", given=speech.symbols, keep_logits=True).logits
    upper = logits.double().softmax(3).cumsum(3)
    lower = torch.nn.functional.pad(upper, (1, 0))
    low, high = (edge.gather(3, speech.symbols[..., None])[..., 0] for edge in (lower, upper))
    spoken = torch.arange(sizes.max_len, device=device) < speech.lengths[..., None]
    assert ((low - 1e-5 <= p.uniforms) & (p.uniforms <= high + 1e-5))[spoken].all()
    same = (speech.symbols == run(p, "reference", uniforms=p.uniforms).symbols).all(2)
    assert same.float().mean() > 0.98


def test_greedy_speech_agrees_with_and_without_a_tape(device):
    p = Problem(Sizes(2, 300, 6, 18, 5), device)
    with torch.no_grad():
        untaped = run(p, "native")
    assert_close(untaped, run(p, "reference"))
    assert all(map(torch.equal, untaped, run(p, "native")))


@BACKENDS
def test_messages_are_sampled_as_often_as_their_probabilities_say(device, backend):
    p, draws = Problem(Sizes(1, 1, 3, 6, 3), device), 6000
    rows = [
        row
        for row in itertools.product(range(3), repeat=3)
        if sorted(row, key=(0).__eq__) == list(row)
    ]
    messages = torch.tensor([rows], device=device)

    def repeated(count, backend, **options):
        h0, c0 = (state.detach().expand(1, count, -1) for state in (p.h0, p.c0))
        speaker = Speaker(*(weight.detach() / 2 for weight in p.speaker))
        return speak(h0, c0, speaker, 3, backend, **options)

    probability = repeated(len(rows), "reference", given=messages).log_prob[0].double().exp().cpu()
    assert probability.sum().item() == pytest.approx(1, abs=1e-5)
    uniforms = torch.rand(1, draws, 3, generator=torch.Generator().manual_seed(0)).to(device)
    sampled = repeated(draws, backend, uniforms=uniforms).symbols
    counts = (sampled[0, :, None] == messages).all(2).sum(0).cpu()
    assert stats.chisquare(counts, draws * probability / probability.sum()).pvalue > 0.001


def test_the_reference_is_torchs_own_lstm_cell():
    p = Problem(Sizes(1, 4, 3, 7, 5))
    cell = torch.nn.LSTMCell(6, 7, bias=False)
    cell.weight_ih.data, cell.weight_hh.data = p.speaker.table[0].T, p.speaker.w_hh[0].T
    symbols = torch.tensor([[[2, 4, 1]] * 4])
    state, log_prob, entropy = (p.h0[0], p.c0[0]), 0, 0
    for fed, chosen in itertools.pairwise([5, 2, 4, 1]):
        state = cell(torch.eye(6)[[fed] * 4], state)
        policy = torch.distributions.Categorical(
            logits=state[0] @ p.speaker.w_out[0] + p.speaker.b_out[0]
        )
        log_prob += policy.log_prob(torch.tensor(chosen))
        entropy += policy.entropy()
    speech = run(p, "reference", given=symbols)
    assert_close([speech.log_prob[0], speech.entropy[0]], [log_prob, entropy])


@BACKENDS
def test_nothing_after_an_end_mark_counts(device, backend):
    p = Problem(SMALL, device)
    clean = run(p, backend, given=p.given).symbols
    junk = clean.masked_fill((clean == 0).cumsum(2) > 1, 10**9)
    assert not torch.equal(clean, junk)
    results = (values_and_gradients(p, backend, given=symbols) for symbols in (clean, junk))
    assert_repeated(*results, backend)
    check_faults(device)


@BACKENDS
def test_lengths_count_the_end_mark_and_sums_stop_there(device, backend):
    p = Problem(Sizes(1, 3, 3, 4, 6), device)
    messages = torch.tensor([[[1, 2, 3], [1, 0, 5], [0, 5, 5]]], device=device)
    speech = run(p, backend, given=messages, keep_logits=True)
    assert speech.lengths.tolist() == [[3, 2, 1]]
    assert speech.symbols.tolist() == [[[1, 2, 3], [1, 0, 0], [0, 0, 0]]]
    steps = torch.distributions.Categorical(logits=speech.logits[0, 1, :2])
    expected = steps.log_prob(messages[0, 1, :2]).sum(), steps.entropy().sum()
    assert_close([speech.log_prob[0, 1], speech.entropy[0, 1]], expected)


@BACKENDS
def test_a_forced_end_mark_is_free(device, backend):
    p = Problem(SMALL, device)
    never_ending = torch.ones_like(p.symbols)
    forced = run(p, backend, given=never_ending, force_end=True)
    shorter = speak(p.h0, p.c0, p.speaker, 4, backend, given=never_ending[..., :4])
    assert forced.symbols[0, 0].tolist() == [1, 1, 1, 1, 0]
    assert (forced.lengths == 5).all()
    assert_close(forced[2:4], shorter[2:4])


@BACKENDS
def test_max_len_zero_is_refused(device, backend):
    p = Problem(SMALL, device)
    with pytest.raises(ValueError, match="max_len must be at least 1"):
        speak(p.h0, p.c0, p.speaker, 0, backend)


def test_a_diverged_run_keeps_to_the_alphabet_and_to_itself(device):
    p = Problem(SMALL, device)
    healthy = run(p, "native", uniforms=p.uniforms)
    p.speaker.w_hh.data[0] = torch.nan
    speech = run(p, "native", uniforms=p.uniforms)
    assert speech.log_prob[0].isnan().all()
    assert ((speech.symbols >= 0) & (speech.symbols < SMALL.alphabet)).all()
    assert torch.equal(speech.log_prob[1], healthy.log_prob[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: {"given": p.symbols + 4}, "outside the alphabet"),
        (lambda p: {"given": p.symbols - 9}, "outside the alphabet"),
        (lambda p: {"given": p.symbols.int()}, "given must be int64"),
        (lambda p: {"uniforms": p.uniforms.double()}, "uniforms must be float32"),
        (lambda p: {"uniforms": p.uniforms[:1]}, r"shape \[2, 21, 5\], not \[1, 21, 5\]"),
    ],
)
def test_bad_input_is_refused(device, change, message):
    p = Problem(SMALL, device)
    with pytest.raises(RuntimeError, match=message):  # noqa: PT012  CUDA reports late
        run(p, "native", **change(p))
        check_faults(device)


def test_sizes_past_the_limit_are_refused(device):
    with pytest.raises(RuntimeError, match="hidden size must be from 1 to 800, not 801"):
        run(Problem(Sizes(1, 1, 1, 801, 2), device), "native")
