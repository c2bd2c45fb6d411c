import itertools
import threading

import pytest
import torch

from repro import locations
from repro.api import load_history, run_study
from repro.stopping import Stopped
from repro.study.grid import load_study
from tests.games.objects.small import runs_of, study, write_table, write_vectors
from tests.ops.problems import assert_close
from tests.train.helpers import cohort_of, gradient_at, train

SETUPS = {
    "plain": {},
    "mixed cells": {"sender_cell": "transformer", "receiver_cell": "gru", "noise": 0.1},
    "gumbel": {"channel": "gumbel", "temperature_decay": 0.5, "noise": 0.2, "length_cost": 0.1},
    "attending": {"channel": "straight-through", "cell": "transformer", "layers": 2},
    "choosing": {"channel": "gumbel", "distractors": 3, "fixed_length": True, "cell": "rnn"},
    "population": {"senders": 2, "receivers": 3, "reset_every": 1, "distractors": 2},
    "generations": {"generations": 2, "senders": 2, "split": "combinations"},
    "teaching": {"teacher_epochs": 2, "receiver_hidden": 8, "channel": "gumbel"},
}
EACH_SETUP = pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)


@EACH_SETUP
def test_a_run_is_the_same_alone_in_a_cohort_and_after_restarts(engine, tmp_path, setup):
    runs = runs_of(3, **setup)
    together = train(runs, engine, tmp_path / "together")
    stop, steps = threading.Event(), itertools.count(1)
    for _ in range(10):
        stop.clear()
        try:
            (alone,) = train(
                runs[2:],
                engine,
                tmp_path,
                stop=stop,
                on_steps=lambda _: next(steps) % 3 or stop.set(),
            )
            break
        except Stopped:
            continue
    assert next(steps) > 9
    assert alone == together[2] != together[1]


@EACH_SETUP
def test_the_kernels_and_the_references_take_the_same_gradient(engine, setup):
    runs = runs_of(2, **setup, precision="float32")
    found = []
    for backend in "native", "reference":
        log, gradient = gradient_at(cohort_of(runs, type(engine)(engine.device, backend)), 0)
        found.append([*log.values(), gradient])
    assert_close(*found)


@EACH_SETUP
def test_every_step_is_replayed_so_reads_nothing_on_the_host(engine, setup):
    cohort = cohort_of(runs_of(2, **setup), engine)
    cohort.take_steps(0, cohort.runs[0].steps)
    assert not cohort._step.is_refused


def test_a_study_of_only_a_table_learns_it(engine, tmp_path):
    settings = {"data": write_table(tmp_path)}
    runs = run_study({"name": "t", "game": "objects", "settings": settings}, tmp_path)
    assert runs["accuracy"][0] >= 0.9
    assert runs[["held_out_accuracy", "topsim", "posdis", "bosdis"]].notna().all(axis=None)


def test_a_study_of_only_unscaled_vectors_learns_them(engine, tmp_path):
    settings = {"data": write_vectors(tmp_path)}
    runs = run_study({"name": "v", "game": "objects", "settings": settings}, tmp_path)
    assert runs["held_out_accuracy"][0] >= 0.8
    assert runs["topsim"][0] > 0.1
    assert runs[["posdis", "bosdis"]].isna().all(axis=None)


QUICK = {"values": 4, "held_out": 0.0, "hidden": 32, "batch_size": 64, "learning_rate": 0.003}
QUICK |= {"steps_per_epoch": 200}


@pytest.mark.parametrize(
    "change",
    [
        {"channel": "gumbel"},
        {"channel": "straight-through"},
        {"cell": "rnn"},
        {"cell": "transformer"},
        {"senders": 2, "receivers": 2},
    ],
    ids=str,
)
def test_each_channel_cell_and_population_learns(engine, tmp_path, change):
    settings = {"values": 4, "epochs": 4 if change.get("cell") == "transformer" else 15} | change
    runs = run_study({"name": "s", "game": "objects", "settings": settings}, tmp_path)
    assert runs["accuracy"][0] >= 0.9


def test_a_length_cost_shortens_messages(engine, tmp_path):
    for channel in "reinforce", "gumbel":
        given = study(axes={"length_cost": [0.0, 0.5]}, **QUICK, channel=channel, epochs=3)
        free, costly = run_study(given, tmp_path / channel)["length"]
        assert costly < free - 0.5


def test_pupils_learn_their_elders_language_sooner_than_those_made_it(engine, tmp_path):
    run_study(study(**QUICK, epochs=4, generations=2, lessons=10.0), tmp_path, messages_every=1)
    accuracy = load_history(tmp_path / "s")["accuracy"]
    assert len(accuracy) == 9
    assert accuracy[4] >= 0.9 > accuracy[0]
    elder, pupil = (
        p.read_text().splitlines() for p in sorted(tmp_path.glob("s/messages/*/*"))[3:5]
    )
    assert len(set(elder) & set(pupil)) >= 15


def test_receivers_of_any_kind_are_taught_one_frozen_language(engine, tmp_path):
    axes = {"receiver_cell": ["lstm", "transformer"]}
    runs = run_study(study(axes=axes, **QUICK, teacher_epochs=4), tmp_path, messages_every=1)
    assert runs["accuracy"].min() >= 0.9
    assert len(list(tmp_path.glob(".pretrained/weights/*"))) == 1
    languages = [path.read_text() for path in tmp_path.glob("s/messages/*/*")]
    assert (len(languages), len(set(languages))) == (4, 1)


def test_a_populations_report_has_cross_play_and_similarity(engine, tmp_path):
    runs = run_study(study(senders=2, receivers=3, distractors=2), tmp_path)
    assert runs["worst_cross_play"][0] < runs["cross_play"][0]
    assert 0 <= runs["similarity"][0] < 1
    assert (tmp_path / "s/figures/cross-play.png").exists()


@pytest.mark.parametrize(
    "path", sorted(locations.bundled("configs").glob("objects/*.toml")), ids=lambda p: p.stem
)
def test_each_example_runs(engine, tmp_path, path):
    tiny = {"seeds": 1, "epochs": 2, "steps_per_epoch": 2, "batch_size": 16}
    if path.stem in ("vectors", "classes"):
        tiny["data"] = write_vectors(tmp_path, count=90)
    runs = run_study(path, tmp_path, tiny)
    assert len(runs) == len(load_study(path, [f"{k}={v}" for k, v in tiny.items()]).runs)
    assert runs["accuracy"].between(0, 1).all()
    assert torch.tensor(runs["train_loss"].tolist()).isfinite().all()
