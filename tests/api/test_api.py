import itertools
import math
import statistics

import pytest
import torch
from PIL import Image

from repro.api import FusedSpeaker, InputError, load_agents, load_runs, run_study
from repro.ops.backend import choose_engine
from repro.records.store import Store
from tests.data.test_collection import write_pictures
from tests.games.signaling.test_designs import OWN
from tests.ops.problems import assert_close
from tests.study.small import write_study


@pytest.mark.parametrize("frozen", [False, True])
def test_loaded_agents_say_what_the_record_says_and_understand_it(engine, tmp_path, frozen):
    write_pictures(tmp_path)
    cell = {"split": "none", "pretraining": "feature", "frozen": frozen}
    runs = run_study(write_study(tmp_path, OWN), tmp_path, cell)
    assert load_runs(tmp_path / "own").equals(runs)
    assert runs[["frozen", "baseline", "failed"]].to_numpy().tolist() == [[frozen, True, False]]
    agents, files = load_agents(tmp_path / "own", runs["id"][0]), sorted(tmp_path.glob("flat/*"))

    (record,) = Store(tmp_path / "own").records()
    recorded = {tuple(s for s in message if s) for _, message, _ in record.outcome.lexicon.entries}
    assert len(recorded) > 1
    assert recorded <= {tuple(agents.describe(file)) for file in files}
    examples = {file.stem.partition("_")[2]: file for file in files}.values()
    pairs = itertools.permutations(examples, 2)
    chances = [agents.choose(agents.describe(a), [a, Image.open(b)])[0] for a, b in pairs]
    assert statistics.fmean(chances) > 0.8
    red = tmp_path / "flat/0_red_top.png"
    with pytest.raises(InputError, match="each from 1 to 16"):
        agents.choose([17], [red])
    with pytest.raises(InputError, match="a path or a Pillow image"):
        agents.describe(torch.zeros(16, 16, 3))


def test_a_missing_run_or_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="no run abc"):
        load_agents(tmp_path, "abc")
    with pytest.raises(InputError, match="no records"):
        load_runs(tmp_path)


def test_the_module_is_its_own_layers_in_a_loop(device):
    torch.manual_seed(0)
    speaker = FusedSpeaker(alphabet=4, embedding=3, hidden=9, max_len=5).to(device)
    h0 = torch.randn(20, 9, device=device, requires_grad=True)
    messages = speaker(h0)
    assert messages.lengths.unique().numel() > 2

    state, symbol, log_prob = (h0, torch.zeros_like(h0)), torch.full((20,), 4, device=device), 0
    for t in range(5):
        state, symbol = speaker.cell(speaker.embedding(symbol), state), messages.symbols[:, t]
        step = speaker.out(state[0]).log_softmax(1).gather(1, symbol[:, None])[:, 0]
        log_prob = log_prob + step * (t < messages.lengths)
    inputs = [h0, *speaker.parameters()]
    ours, plain = (
        [x, *torch.autograd.grad(x.sum(), inputs)] for x in (messages.log_prob, log_prob)
    )
    assert_close(ours, plain)
    assert_close(speaker(h0, given=messages.symbols), messages)
    with pytest.raises(RuntimeError, match="outside the alphabet"):
        speaker(h0, given=messages.symbols - 100)


def test_the_module_works_wherever_modules_do(engine):
    choose_engine.cache_clear()  # the self-check must pass in any mode
    speaker, h0 = FusedSpeaker(5, 3, 9, 4, force_end=True), torch.randn(50, 9)
    with torch.inference_mode(), torch.autocast("cpu"):
        assert not torch.equal(speaker(h0.bfloat16()).symbols, speaker(h0.bfloat16()).symbols)
    greedy = speaker.eval()(h0)
    assert not greedy.symbols[:, -1].any()
    assert torch.equal(speaker.double()(h0).symbols, greedy.symbols)
    with pytest.raises(InputError, match=r"must be \[batch, 9\]"):
        speaker(h0[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_masked_symbol_is_never_said_and_leaves_the_gradients_finite(engine, dtype):
    speaker = FusedSpeaker(alphabet=6, embedding=4, hidden=8, max_len=4).to(dtype)
    with torch.no_grad():
        speaker.out.weight.zero_()
        speaker.out.bias.zero_()[0] = -torch.inf
    h0 = torch.randn(50, 8)
    said = speaker(h0)
    (said.log_prob + 0.01 * said.entropy).mean().backward()
    assert said.entropy.tolist() == pytest.approx([4 * math.log(5)] * 50, abs=1e-4)
    assert all(parameter.grad.isfinite().all() for parameter in speaker.parameters())
    assert_close(speaker(h0, given=said.symbols.int()), said)
    with pytest.raises(InputError, match=r"given must be integers \[50, 4\]"):
        speaker(h0, given=said.symbols[:, :3])
