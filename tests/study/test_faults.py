"""Kills, rivals, full memory and damaged files."""

import errno
import os
import random
import signal
import threading
from pathlib import Path

import pytest
import torch

from repro.errors import InputError, ReproError
from repro.ops.uniform import uniform
from repro.records.status import statuses
from repro.records.store import Store
from repro.stopping import Stopped
from repro.study import plan, training
from repro.study.assignment import Assignment
from repro.study.grid import load_study
from repro.study.training import train_cohort, within_memory
from repro.train import trainer
from repro.train.trainer import Context
from tests.study import doomed
from tests.study.small import enrol, outcomes, wait_until, write_study

LONGER = "--set", "epochs=12", "--set", "steps_per_epoch=120", "--set", "adversarial=true"


@pytest.fixture(scope="module")
def command(tmp_path_factory, engine):
    return "run", write_study(tmp_path_factory.mktemp("study")), *LONGER, "--workers", "2", "--out"


@pytest.fixture(scope="module")
def undisturbed(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    assert doomed.exit_code([*command, out]) == 0
    assert len(outcomes(out / "small")) == 8
    return outcomes(out / "small")


def assignment_of(folder, *overrides):
    assignment = Assignment([load_study(write_study(folder), overrides)], folder, "cpu", workers=1)
    enrol(assignment)
    return assignment


def test_twenty_kills_change_nothing(command, undisturbed, tmp_path):
    rng, saved = random.Random(0), set()
    for kill in range(20):
        moment = (
            {"in_write": rng.randrange(12)} if kill % 2 else {"after_seconds": rng.random() / 8}
        )
        assert doomed.exit_code([*command, tmp_path], **moment) == -signal.SIGKILL
        saved |= {path.read_bytes() for path in tmp_path.glob("small/checkpoints/*.safetensors")}
    assert len(saved) > 10
    assert list(tmp_path.glob("small/*/.*.partial"))

    assert doomed.exit_code([*command, tmp_path]) == 0
    assert outcomes(tmp_path / "small") == undisturbed
    assert not list(tmp_path.glob("small/checkpoints/.*"))


def test_a_kill_inside_the_kernel_build_changes_nothing(command, undisturbed, tmp_path):
    """The killed build's compilers live on, beside the next one's."""
    cache = {"REPRO_CACHE": str(tmp_path / "cache"), "CXX": os.environ.get("CXX", "c++")}
    building = doomed.start([*command, tmp_path], **cache)
    wait_until(
        lambda: list(tmp_path.glob("cache/kernels/*/attempt-*/*.o")) or not building.is_alive()
    )
    if building.exitcode == 0:
        pytest.skip("the kernels were built ahead of time")
    building.kill()
    building.join()
    assert not list(tmp_path.glob("cache/kernels/*/*.so"))

    assert doomed.exit_code([*command, tmp_path], **cache) == 0
    assert outcomes(tmp_path / "small") == undisturbed


def test_two_commands_share_a_folder_and_train_no_run_twice(
    command, undisturbed, tmp_path, monkeypatch
):
    study, trained, real = load_study(command[1], LONGER[1::2]), [], training.train
    monkeypatch.setattr(training, "train", lambda *a: trained.extend(a[0]) or real(*a))
    rival, store = doomed.start([*command, tmp_path, "--workers", "1"]), Store(tmp_path / "small")
    wait_until(store.claimed)
    ours = Assignment([study], tmp_path, "cpu", workers=1)
    enrol(ours)
    ours.train()
    assert outcomes(store.folder) == undisturbed  # it waited for the rival's runs
    written = {path: path.stat().st_ino for path in store.folder.glob("records/*")}
    rival.join()
    assert rival.exitcode == 0
    assert 0 < sum(run.game_name == "signaling" for run in trained) < 8
    assert written == {path: path.stat().st_ino for path in store.folder.glob("records/*")}


def test_a_claimed_run_is_left_alone_until_its_claimant_dies(engine, tmp_path):
    assignment = assignment_of(tmp_path, "seeds=1")
    store, command = Store(tmp_path / "small"), threading.Thread(target=assignment.train)
    with store.claim(assignment.studies[0].runs[0].id):
        command.start()
        wait_until(lambda: assignment.unfinished() == 1)
        (status,) = statuses(tmp_path)
        assert (status.done, status.waiting) == (3, 0)
        assert status.running == [("seed 0, pretraining=none, baseline=False", 0, "epoch 0")]
        command.join(1)
        assert assignment.unfinished() == 1
    command.join()
    assert assignment.unfinished() == 0


def test_other_settings_take_over_a_folder_only_while_it_is_idle_and_empty(engine, tmp_path):
    first, store = assignment_of(tmp_path), Store(tmp_path / "small")
    refusal = pytest.raises(InputError, match=r"symbols is \d+ in some and \d+ in others")
    with store.claim(first.studies[0].runs[0].id), refusal:
        assignment_of(tmp_path, "symbols=5")
    assignment_of(tmp_path, "symbols=5", "seeds=1")
    assert statuses(tmp_path)[0].waiting == 4
    with refusal:
        first.train()
    assert store.records() == []


def exhaust_torch():
    raise torch.OutOfMemoryError


def exhaust_a_native_op():
    keys = torch.zeros(2**16 - 1, 2, dtype=torch.int64)
    uniform(keys, torch.tensor(0), 1, 2**30, "native")  # more than can be addressed


def test_only_a_lack_of_memory_splits_a_cohort():
    with pytest.raises(RuntimeError, match="must match"):
        within_memory(lambda _: torch.ones(2) + torch.ones(3), [None, None])


@pytest.mark.parametrize("exhaust", [exhaust_torch, exhaust_a_native_op])
def test_out_of_gpu_memory_a_cohort_is_split_and_goes_on(engine, tmp_path, monkeypatch, exhaust):
    (tmp_path / "roomy").mkdir()
    eight = "seeds=4", "pretraining=none"
    assignment_of(tmp_path / "roomy", *eight).train()
    sizes, fits = [], [3]

    def limited(real):
        def call(runs, *others):
            sizes.append(len(runs))
            if len(runs) > fits[0]:
                exhaust()
            return real(runs, *others)

        return call

    monkeypatch.setattr(training, "train", limited(training.train))
    monkeypatch.setattr(plan, "step_seconds", limited(plan.step_seconds))
    monkeypatch.setattr(plan, "cohort_size", lambda *_: 8)
    assignment_of(tmp_path, *eight).train()
    assert sizes == [8, 4, 2, 2, 4, 2, 2] * 2
    assert outcomes(tmp_path / "small") == outcomes(tmp_path / "roomy/small")

    fits[0] = 0
    with pytest.raises(ReproError, match="a single run does not fit"):
        assignment_of(tmp_path, "seeds=5").train()


def test_a_diverged_run_is_counted_as_failed(engine, tmp_path):
    assignment_of(tmp_path, "seeds=1", "pretraining=none", "learning_rate=[1e-4,1e30]").train()
    (status,) = statuses(tmp_path)
    assert (status.done, len(status.failed)) == (2, 2)
    assert all("learning_rate=1e+30" in label for label in status.failed)


@pytest.fixture
def paused(engine, tmp_path, monkeypatch):
    """Two runs are finished, and a third has a checkpoint."""
    assignment_of(tmp_path, "seeds=1", "pretraining=none").train()
    assignment, stop = assignment_of(tmp_path, "pretraining=none"), threading.Event()
    (study,), store = assignment.studies, Store(tmp_path / "small")
    with pytest.raises(Stopped):
        train_cohort(study, study.runs[2:3], Context(engine, store, stop, lambda _: stop.set()))
    assert statuses(tmp_path)[0][2:] == (2, [], [], 1, 1)
    finished = {path: path.read_bytes() for path in store.folder.glob("records/*")}
    yield assignment, store.checkpoint_path(study.runs[2].id)
    assert finished == {path: path.read_bytes() for path in finished}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is damaged"),
        (lambda data: data[:-9], "is damaged"),
        (lambda data: data[:-5000] + b"junk" + data[-4996:], "is damaged .its checksum"),
        (lambda data: data.replace(b'"step":"1"', b'"step":"2"'), "is damaged .its checksum"),
        (lambda data: data.replace(b'"format":"2"', b'"format":"3"'), "has format 3"),
    ],
)
def test_a_damaged_checkpoint_is_named(paused, damage, message):
    assignment, checkpoint = paused
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(ReproError, match=f"{checkpoint} {message}"):
        assignment.train()


def test_a_full_disk_is_named_and_the_same_command_carries_on(paused, monkeypatch):
    assignment, checkpoint = paused
    before = checkpoint.read_bytes()

    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        patch.setattr(trainer, "SAVE_SECONDS", 0)
        with pytest.raises(ReproError, match=r"cannot write .*checkpoints.*No space left"):
            assignment.train()
    assert checkpoint.read_bytes() == before
    assignment.train()
    assert assignment.unfinished() == 0


def test_a_damaged_roster_is_named(paused):
    folder = paused[1].parents[1]
    Path(folder / ".roster.json").write_text("{")
    with pytest.raises(ReproError, match=r"roster\.json is damaged"):
        enrol(paused[0])
