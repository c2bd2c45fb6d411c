"""What is said, or refused, before any work."""

import threading

import pytest
from typer.testing import CliRunner

from repro.api import InputError, ReproError, run_study
from repro.cli.main import app
from repro.data import pictures
from repro.games.zipf import untrained
from repro.records.record import write_record
from repro.records.store import Store
from repro.stopping import Stopped
from repro.study import plan
from repro.study.assignment import Assignment
from repro.study.grid import load_study
from repro.train import trainer
from tests.games.zipf.small import small_run
from tests.study.small import STUDY, enrol, write_study
from tests.train.helpers import store_in, train

BARE = 'name = "{}"\ngame = "{}"\nprofile = "compact"\n'
ONE_RUN = {"seeds": 1, "pretraining": "none", "baseline": True}


def repro(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("name", "game"),
    [("zipf-uniform", "zipf"), ("zipf-alpha", "zipf"), ("signaling-lr", "signaling")],
)
def test_a_name_changes_nothing(tmp_path, name, game):
    named, plain = (load_study(write_study(tmp_path, BARE.format(n, game))) for n in (name, "mine"))
    assert (named.runs, named.profile) == (plain.runs, plain.profile)


@pytest.mark.parametrize(
    ("game", "axis", "message"),
    [
        ("signaling", "sender_entropy=[0.1,0.2]", "no effect with entropy = false"),
        ("signaling", "pretraining_rate=[0.1,0.2]", 'no effect with pretraining = "none"'),
        ("zipf", "alpha=[0.1,0.2]", 'no effect with agents = "standard"'),
    ],
)
def test_an_axis_that_changes_nothing_is_refused(tmp_path, game, axis, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, BARE.format("mine", game)), [axis])


def test_a_setting_or_exclude_that_changes_nothing_is_named(tmp_path, caplog):
    study = write_study(tmp_path, 'exclude = [{ pretraining = "feature" }]' + STUDY)
    assert len(load_study(study, ["sender_entropy=[0.1,0.2]", "entropy=[false,true]"]).runs) == 32
    assert "sender_entropy" not in caplog.text
    assert "exclude matches no run, as pretraining is never 'feature'" in caplog.text
    load_study(study, ["sender_entropy=0.1"])
    assert "sender_entropy has no effect with entropy = false" in caplog.text


def test_messages_that_would_never_be_due_are_refused(tmp_path):
    with pytest.raises(InputError, match="would be none at all: there are 4 epochs"):
        run_study(write_study(tmp_path), tmp_path / "out", messages_every=10)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vocab_size = 5", "did you mean symbols"),
        ("pool_size = 5", "unknown key; the keys are adversarial, "),
        ("pictures_version = 2", "unknown key"),
        (f"hidden = {'[' * 2000}{']' * 2000}", "nested too deeply"),
        (f"hidden{'.a' * 2000} = 1", "nested too deeply"),
        (f"hidden = {'9' * 5000}", "not valid TOML"),
        (f"hidden = 0x{'f' * 5000}", "not valid TOML"),
        (f"learning_rate = {'9' * 400}", "learning_rate: "),
        ("hidden = 1\0", "it is not text"),
        ('pictures = "a\\u0000b"', "a path is wanted"),
        ('pictures = "~birds/x"', "cannot read .*~birds/x"),
    ],
    ids=lambda text: text[:20],
)
def test_an_odd_study_file_is_an_input_error(tmp_path, line, message):
    path = write_study(tmp_path, f"{BARE.format('mine', 'signaling')}[settings]\n{line}")
    with pytest.raises(InputError, match=message):
        load_study(path)


def test_a_study_is_a_path_or_a_whole_dict(tmp_path):
    with pytest.raises(InputError, match="a path is wanted here"):
        run_study(["mine"], tmp_path)
    with pytest.raises(InputError, match="the study: game: Field required"):
        run_study({"name": "mine"}, tmp_path)


def test_a_run_beyond_memory_is_refused_with_its_size(engine, tmp_path):
    sizes = "--set", "batch_size=65536", "--set", "distractors=255", "--set", "resolution=64"
    with pytest.raises(InputError, match=r"at least [\d,.]+ GB of memory, and there are"):
        repro("run", write_study(tmp_path), *sizes, "--dry-run", "--device", "cpu")


def test_a_dry_run_measures_few_shapes_and_renders_few_pictures(engine, tmp_path, monkeypatch):
    measured, real = [], plan.footprint
    monkeypatch.setattr(plan, "footprint", lambda *a: measured.append(a) or real(*a))
    rendered, load = [], pictures.cached_pictures
    monkeypatch.setattr(pictures, "cached_pictures", lambda *a: rendered.append(a[0]) or load(*a))
    axes = [f"--set={name}={list(range(2, 22))}" for name in ("hidden", "symbols")]
    many = "--set=values=3", "--set=pictures_per_category=10000"
    study = write_study(tmp_path, BARE.format("mine", "signaling"))
    assert "400 of 400 runs" in repro("run", study, *axes, *many, "--dry-run").stdout
    assert len(measured) == 12
    assert {source.per_category for source in rendered} == {10}


def test_another_profile_is_refused_while_a_command_is_running(tmp_path):
    quick = Assignment([load_study(write_study(tmp_path))], tmp_path / "out")
    other = load_study(write_study(tmp_path), ["name=other", "profile=compact"])
    with quick.enrolled(), pytest.raises(InputError, match=r"a command that is running .* quick"):
        enrol(Assignment([other], tmp_path / "out"))
    (tmp_path / "out/.commands/quick@killed").touch()
    enrol(Assignment([other], tmp_path / "out"))


@pytest.mark.parametrize(
    ("option", "value"),
    [("--partition", "a\nrm x"), ("--out", "a\nb"), ("--out", "run%j"), ("--sbatch", "qos=a\rb")],
)
def test_text_that_slurm_would_act_on_is_refused(tmp_path, monkeypatch, option, value):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=option):
        repro("run", write_study(tmp_path), "--executor", "slurm", option, value)
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


def test_other_pictures_make_other_runs_and_other_encoders(engine, tmp_path, monkeypatch):
    study = write_study(tmp_path)
    run_study(study, tmp_path, ONE_RUN)
    first = load_study(study)
    monkeypatch.setattr(pictures, "VERSION", 2)
    second = load_study(study)

    def ids(runs):
        return {each.id for run in runs for each in [run, *(r for r, _ in run.needs.values())]}

    assert first.profile == second.profile
    assert ids(first.runs).isdisjoint(ids(second.runs))
    with pytest.raises(InputError, match="pictures_version is 1 in some and 2 in others"):
        run_study(study, tmp_path, ONE_RUN)


def test_a_folder_of_other_settings_says_how_to_carry_on(engine, tmp_path):
    run_study(write_study(tmp_path), tmp_path, ONE_RUN)
    with pytest.raises(InputError, match=r"give --set hidden=50 --set max_len=10$"):
        run_study(write_study(tmp_path), tmp_path, ONE_RUN | {"hidden": 9, "max_len": 3})


def test_a_record_whose_seed_was_edited_is_not_taken_as_done(engine, tmp_path):
    run_study(write_study(tmp_path), tmp_path, ONE_RUN)
    store = Store(tmp_path / "small")
    (record,) = store.records()
    write_record(record.model_copy(update={"seed": 5}), store.record_path(record.id))
    with pytest.raises(ReproError, match=f"{record.id}.json.gz is damaged"):
        run_study(write_study(tmp_path), tmp_path, ONE_RUN)


def test_the_last_measures_can_be_stopped_and_nothing_is_lost(engine, tmp_path, monkeypatch):
    run, stop, real = small_run(), threading.Event(), untrained._mean_distance
    (whole,) = train([run], engine, tmp_path / "whole")
    heard = []
    with monkeypatch.context() as patch:
        patch.setattr(untrained, "_mean_distance", lambda x: heard.append(stop.set()) or real(x))
        with pytest.raises(Stopped):
            list(trainer.train([run], trainer.Context(engine, store_in(tmp_path), stop)))
    assert len(heard) == 1
    monkeypatch.setattr(trainer, "_Training", None)
    assert train([run], engine, tmp_path) == [whole]
