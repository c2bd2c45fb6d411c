"""A game in a user's own folder."""

import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from repro import locations
from repro.api import InputError, analyze, run_study
from repro.records.store import Store
from repro.report.build import write_report
from repro.study.assignment import Assignment
from repro.study.grid import load_study
from tests.cli.test_commands import repro
from tests.study.small import outcomes, two_processes
from tests.train.guide import BRIEF, SOURCES, guide_run, write_guide
from tests.train.helpers import store_in, train

ONE_CELL = {"seeds": 1, "alphabet": 10, "entropy": 0.1}


def assignment_of(study, out, **settings):
    overrides = [f"{key}={value}" for key, value in (BRIEF | {"seeds": 2} | settings).items()]
    return Assignment([load_study(study, overrides)], out, "cpu")


def test_the_guides_game_runs_as_printed_and_learns(engine, tmp_path, monkeypatch):
    assert SOURCES["naming"] == (locations.bundled("configs") / "naming.py").read_text()
    monkeypatch.chdir(write_guide(tmp_path).parent)
    done = repro("run", "mine.toml", "--set", "seeds=2", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    runs = pd.read_csv(tmp_path / "out/custom/mine/runs.csv")
    assert len(runs) == 8
    assert runs["accuracy"].mean() > 0.9
    scores = analyze(tmp_path / f"out/custom/mine/records/{runs['id'][0]}.json.gz")
    for name in "topsim", "posdis", "bosdis":
        assert runs[name][0] == pytest.approx(getattr(scores, name), abs=1e-3)
    page = (tmp_path / "out/custom/report.html").read_text()
    assert "lexicon" in page
    assert "alphabet: 10 to 50" in page


def test_a_game_with_modules_of_its_own_learns(engine, tmp_path):
    (outcome,) = train(
        [guide_run(tmp_path, "pointing", steps_per_epoch=200, batch_size=128)], engine, tmp_path
    )
    assert outcome.metrics["accuracy"] > 0.6  # chance is 0.25


@pytest.mark.parametrize(
    ("messages", "first"), [("self.objects[..., 0]", [1]), ("self.objects + 1", [1, 1])]
)
def test_messages_may_be_plain_symbols(engine, tmp_path, messages, first):
    run = guide_run(tmp_path, "naming", edits=[("messages=message", f"messages={messages}")])
    (outcome,) = train([run], engine, tmp_path)
    assert ([0, 0], first, 1) in outcome.lexicon.entries
    assert outcome.metrics["posdis"] == pytest.approx(1)


def test_a_pupil_keeps_its_teachers_sender_and_starts_its_receiver_afresh(engine, tmp_path):
    runs = [guide_run(tmp_path, name, learning_rate=1e-4) for name in ("naming", "pupil")]
    for run in runs:
        train([run], engine, tmp_path / run.game.__name__)
    teacher, pupil = (
        load_file(store_in(tmp_path / run.game.__name__).weights_path(run.id)) for run in runs
    )
    assert torch.equal(teacher["sender.w_hh"], pupil["sender.w_hh"])
    assert (teacher["receiver.w_hh"] - pupil["receiver.w_hh"]).abs().mean() > 0.05


@pytest.mark.parametrize("game", ["naming.py:Naming", "pupil.py:Pupil"])
def test_shards_and_processes_give_the_same_runs(engine, tmp_path, monkeypatch, game):
    study = write_guide(tmp_path)
    monkeypatch.chdir(tmp_path)
    for index in range(2):
        assignment_of(study, tmp_path / str(index), game=game).share(index, 2).train()
    with two_processes(monkeypatch):
        assignment_of(study, tmp_path / "whole", game=game).train()
    shards = outcomes(tmp_path / "0/mine") | outcomes(tmp_path / "1/mine")
    assert shards == outcomes(tmp_path / "whole/mine")
    assert len(write_report([tmp_path / "0", tmp_path / "1"], tmp_path)[0].findings.runs) == 8


def test_a_script_needs_no_main_guard_and_keeps_its_own_random_numbers(engine, tmp_path):
    write_guide(tmp_path)
    (tmp_path / "script.py").write_text(f"""
import torch
from repro.api import run_study
from repro.study import workers
workers.WORTH_A_PROCESS_SECONDS = 0
before = torch.get_rng_state()
print(len(run_study("mine.toml", "out", {BRIEF | {"seeds": 1}}, device="cpu")))
assert torch.equal(before, torch.get_rng_state())
""")
    said = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (said.returncode, said.stdout) == (0, "4\n"), said.stderr


def test_an_id_follows_the_code_of_the_game_and_its_imports_and_not_its_place(engine, tmp_path):
    first = guide_run(tmp_path / "here", "pupil")
    assert guide_run(tmp_path / "there", "pupil").id == first.id
    assert guide_run(tmp_path / "here", "pupil", edits=[("- self.s", "+ self.s")]).id != first.id

    study = write_guide(tmp_path / "windows")
    clean = load_study(study).runs[0].id
    text = SOURCES["naming"].replace("\n", "  \r\n") + "\r\n# Déjà vu"
    study.with_name("naming.py").write_bytes(text.encode("utf-8-sig"))
    assert load_study(study).runs[0].id == clean


def test_an_edited_game_never_joins_the_old_runs(engine, tmp_path):
    run_study(write_guide(tmp_path), tmp_path, BRIEF | ONE_CELL)
    with pytest.raises(InputError, match=r"naming\.py:Naming@"):
        run_study(write_guide(tmp_path, ("- self.s", "+ self.s")), tmp_path, BRIEF | ONE_CELL)
    assert len(Store(tmp_path / "mine").records()) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("guess.correct.all", "guess.corect.all", r"naming\.py, line 55, at `return.*corect"),
        ("def play(self, draw):", "def play(self, draw)", r"naming\.py, line 45: expected ':'"),
        ("import torch", "import torhc", r"line 3, .*No module named 'torhc'"),
        ("receiver(message, objects)", "receiver(message, objects[..., :1])", "line 49.*targets"),
        ("self.baseline(cost.detach())", "self.baseline(cost[..., None])", "line 52.*Baseline"),
        ("cost + advantage", "cost[..., None] + advantage", "line 54.*size of tensor"),
        ('"loss": loss', '"loss": loss.mean()', "'loss' from Naming.play"),
        ('"loss": loss', '"loss": loss.detach()', "depends on the game's parameters"),
        ("cost.detach())", "cost.detach()) - cost.mean()", "depends on which other runs"),
        ("cost.detach())", "cost.detach()) + torch.rand_like(cost)", "depends on which other runs"),
        ("self.s.entropy *", "__import__('random').random() * 1e-9 *", "global generator"),
        ("self.s.entropy *", "draw('x').integers(2, 1)[0, 0] *", "depends on which other runs"),
        ("cost.detach())", "cost.detach()) - cost.mean() * (draw.step > 20)", "depends on which"),
        ("    metrics = {", "    self.seen -= 1; metrics = {", "changed self.seen from 90 to 89"),
        (
            "    metrics = {",
            "    self.sender.requires_grad_(False); metrics = {",
            "flat.requires_grad",
        ),
        ('{"accuracy": correct[', '{"alphabet": correct[', "cannot name a metric 'alphabet'"),
        ("meanings=self.objects", "meanings=self.objects[:, 1:]", "meanings from Naming.evaluate"),
        ("hidden: int = 64", "hidden: PerRun[int] = 64", "hidden must be a whole number"),
        ('cell: str = "lstm"', 'cell: str = "ltsm"', "unknown cell 'ltsm'"),
        ("class Naming(", "class Nameing(", "no game named 'Naming': it has Nameing"),
    ],
)
def test_a_fault_is_named_before_anything_is_trained(engine, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        run_study(write_guide(tmp_path, (old, new)), tmp_path / "out", BRIEF | ONE_CELL)
    assert not list(tmp_path.glob("out/*/records/*"))


def test_an_error_in_another_process_shows_the_users_line(engine, tmp_path, monkeypatch):
    late = "        assert draw.step < 2, 'too late'\n        metrics = {"
    study = write_guide(tmp_path, ("        metrics = {", late))
    with two_processes(monkeypatch), pytest.raises(InputError, match=r"line 61.*too late"):
        assignment_of(study, tmp_path).train()
