"""What the trainer promises to every game."""

import gc
import threading
import weakref
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from repro.games.zipf import untrained
from repro.ops.backend import Engine
from repro.ops.native import kernel_threads
from repro.stopping import Stopped
from repro.train import pace, recording
from repro.train.assembly import state_of
from repro.train.cohort import Cohort
from repro.train.rehearsal import rehearse
from tests.conftest import CPU, needs_gpu
from tests.games.signaling import small as signaling
from tests.games.zipf import small as zipf
from tests.ops.problems import assert_repeated
from tests.train.guide import guide_run
from tests.train.helpers import cohort_of, state, store_in, train

EVERYTHING = {"adversarial": True, "entropy": True, "baseline": True}
BUILT_IN = {
    "signaling": partial(signaling.small_run, **EVERYTHING),
    "frozen": partial(signaling.small_run, **EVERYTHING, **signaling.FROZEN, precision="bfloat16"),
    "slow copy": partial(signaling.small_run, kl_weight=1.0, distractors=3),
    "lazimpa": partial(zipf.small_run, agents="lazimpa"),
}


@pytest.fixture(params=[*BUILT_IN, "naming", "pointing"])
def make_run(request, tmp_path, monkeypatch):
    monkeypatch.setattr(untrained, "LISTENERS", 2)
    return BUILT_IN.get(request.param) or partial(guide_run, tmp_path, request.param)


def test_a_run_is_the_same_bit_for_bit_in_any_cohort_even_beside_a_diverged_one(
    engine, make_run, tmp_path
):
    run, other, wild = make_run(0), make_run(1, learning_rate=0.01), make_run(2, learning_rate=1e30)
    failed, _, last = train([wild, other, run], engine, tmp_path / "last")
    assert [last] == train([run], engine, tmp_path / "alone")
    assert [failed] == train([wild], engine, tmp_path / "wild")
    assert (failed.failed, failed.reported_epoch, last.failed) == (True, None, False)


@pytest.mark.parametrize("stop_at", [16, 19, 32])
def test_stopping_and_carrying_on_changes_nothing(engine, make_run, tmp_path, monkeypatch, stop_at):
    run, stop, taken = make_run(), threading.Event(), []

    def count(steps):
        taken.append(steps)
        if sum(taken) == stop_at:
            stop.set()

    monkeypatch.setattr(pace, "STRETCH_SECONDS", 0)
    with pytest.raises(Stopped):
        train([run], engine, tmp_path, stop=stop, on_steps=count)
    assert train([run], engine, tmp_path, on_steps=count) == train(
        [run], engine, tmp_path / "whole"
    )
    assert sum(taken) == 32
    weights = (load_file(store_in(f).weights_path(run.id)) for f in (tmp_path, tmp_path / "whole"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_threads_change_no_bit(engine, make_run):
    def trained(threads, runs):
        cohort = cohort_of([make_run(seed, batch_size=1100) for seed in range(runs)], engine)
        with kernel_threads(threads):
            cohort.take_steps(0, 4)
        return [tensor[0] for tensor in state(cohort)]

    alone = trained(1, 1)
    assert_repeated(alone, trained(3, 1))
    assert_repeated(alone, trained(2, 2))


def test_a_replayed_step_is_the_step_itself(engine, make_run):
    """A step that is replayed reads no value on the host, so a GPU can capture it too."""
    runs = [make_run(seed) for seed in range(2)]
    replayed, plain = cohort_of(runs, engine), cohort_of(runs, engine)
    plain._step.is_refused = True
    for cohort in replayed, plain:
        cohort.take_steps(0, 5)
        cohort.evaluate(0)
        cohort.take_steps(5, 5)
    assert replayed._step.is_refused == (runs[0].game.__name__ == "Pointing")  # it has dropout
    assert_repeated(state(replayed), state(plain))


@pytest.mark.parametrize(
    "weight",
    [
        "0.1 * int(draw.step)",
        "(0.5 if draw.step > 3 else 0.1)",
        "0.1 * draw.step.tolist()",
        "cost[cost > 2.3].numel() / 100",
        "setattr(self, 'n', getattr(self, 'n', 0) + 1) or self.n / 10",
    ],
)
def test_a_step_that_python_can_vary_is_never_replayed(engine, tmp_path, weight):
    run = guide_run(tmp_path, "naming", edits=[("self.s.entropy *", f"({weight}) *")])
    cohort = cohort_of([run], engine)
    cohort.take_steps(0, 3)
    assert cohort._step.is_refused


WITH_STATE = """self.baseline = Baseline()
        self.register_buffer("scale", torch.ones(1))
        self.holder = __import__("types").SimpleNamespace(scale=1)
        layer, nn = torch.nn.Linear(2, 2), torch.nn
        self.lstm, self.shared = nn.LSTM(2, 2), nn.Sequential(layer, nn.Tanh())
        self.fixed = nn.Sequential(layer, nn.BatchNorm1d(2)).eval()"""


@pytest.mark.parametrize(
    ("in_play", "in_evaluate"),
    [
        ("self.scale.data = self.scale * 0.9; cost = cost * self.scale", "pass"),
        ("self.scale = self.scale * 0.9; cost = cost * self.scale", "pass"),
        ("cost = cost * self.scale", "self.scale.data = self.scale / 2"),
        ("cost = cost * self.holder.scale", "self.scale.mul_(0.5); self.prepare()"),
        ("cost = cost + guess.cross_entropy.cumprod(-1).prod(-1) / 7", "pass"),
        ("cost = cost + guess.cross_entropy.prod(-1) * (int(draw.step) % 3)", "pass"),
        ("cost = cost + self.lstm(guess.cross_entropy)[0].sum(-1)", "pass"),
        ("cost = cost + self.fixed(self.shared(guess.cross_entropy)).square().sum(-1)", "pass"),
    ],
)
def test_an_unusual_game_resumes_exactly_and_replays_nothing_stale(
    engine, tmp_path, in_play, in_evaluate
):
    edits = [
        ("self.baseline = Baseline()", WITH_STATE),
        (
            "    def play(",
            "    def prepare(self):\n        self.holder.scale = self.scale * 2\n\n    def play(",
        ),
        ("        advantage =", f"        {in_play}\n        advantage ="),
        ("        metrics =", f"        {in_evaluate}\n        metrics ="),
    ]
    run = guide_run(tmp_path, "naming", edits=edits)
    rehearse(run, "native")
    whole, resumed = cohort_of([run], engine), cohort_of([run], engine)
    for step in range(12):
        before, resumed = resumed, Cohort([run], engine)
        resumed.restore_game(0, before.game_state(0))
        resumed.restore_trainer(0, before.trainer_state(0), list(before.totals))
        resumed.prepare()
        for cohort in whole, resumed:
            cohort.take_steps(step, 1)
            if step % 4 == 3:
                cohort.evaluate(step // 4)
    assert_repeated(state(whole), state(resumed))


def test_a_step_too_large_to_keep_is_not_recorded(engine, monkeypatch):
    monkeypatch.setattr(recording, "_MOST_BYTES", 1000)
    cohort = cohort_of([zipf.small_run()], engine)
    cohort.take_steps(0, 3)
    assert cohort._step.is_refused


@needs_gpu
def test_a_replayed_cuda_graph_takes_the_cpus_steps(make_run):
    runs = [make_run(seed, learning_rate=1e-6) for seed in range(2)]
    devices = torch.device("cuda", 0), CPU
    there, here = (cohort_of(runs, Engine(device, "native")) for device in devices)
    for cohort in there, here:
        for module in cohort.game.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0  # each device has its own generator
        cohort.take_steps(0, 8)
    found, expected = (cohort.totals["loss"].mean().item() for cohort in (there, here))
    assert found == pytest.approx(expected, rel=0.05, abs=0.05)


def test_a_part_that_sits_a_step_out_does_not_move(engine, tmp_path):
    edits = [("loss = cost + advantage", "loss = cost if draw.step > 0 else cost + advantage")]
    cohort = cohort_of([guide_run(tmp_path, "naming", edits=edits)], engine)
    cohort.take_steps(0, 1)
    before = {name: [x.clone() for x in descent[:3]] for name, descent in cohort.descents.items()}
    cohort.take_steps(1, 1)
    assert_repeated(before["sender.flat"], cohort.descents["sender.flat"][:3])
    assert not torch.equal(before["receiver.flat"][0], state_of(cohort.game)["receiver.flat"])


def test_a_finished_cohort_is_freed_at_once(engine):
    cohort = cohort_of([zipf.small_run()], engine)
    cohort.take_steps(0, 3)
    alive = weakref.ref(cohort)
    del cohort
    assert alive() is None


def test_ten_steps_and_a_thousand_hold_the_same_memory(engine):
    cohort = cohort_of([signaling.small_run(max_len=2, hidden=8, resolution=8)], engine)

    def held_after(epochs):
        for epoch in range(epochs):
            cohort.take_steps(10 * epoch, 10)
            cohort.evaluate(epoch)
        gc.collect()
        tensors = sum(type(item) is torch.Tensor for item in gc.get_objects())
        return tensors, int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    (tensors, resident), (later_tensors, later_resident) = held_after(1), held_after(100)
    assert later_tensors == tensors
    assert later_resident < resident + 16e6
