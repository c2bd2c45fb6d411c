"""Settings beyond the paper's, and users' own pictures."""

import math
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from repro.agents import Chosen, Message
from repro.api import InputError, run_study
from repro.data import pictures
from repro.data.scenes import draw_scenes, meanings_of
from repro.games.signaling.measures import abbreviation
from repro.games.signaling.objective import divergence
from repro.language.corpus import Corpus
from repro.ops.backend import Engine
from repro.records.record import write_record
from repro.records.store import Store
from repro.study.grid import load_study
from tests.conftest import CPU
from tests.data.test_collection import draw, write_pictures
from tests.games.signaling.small import FROZEN, small_run
from tests.ops.problems import assert_close
from tests.study.small import write_study
from tests.train.helpers import cohort_of, gradient_at, train

OWN = """
name = "own"
game = "signaling"
profile = "quick"

[settings]
pictures = "labels.csv"
baseline = true
entropy = true
epochs = 4
steps_per_epoch = 500
batch_size = 48
learning_rate = 0.0005
evaluation_episodes = 512
classifier_steps = 20

[axes]
split = ["none", "parity"]
pretraining = ["none", "feature"]
"""


@pytest.fixture(autouse=True)
def _own_cache(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("shape", [{}, FROZEN])
@pytest.mark.parametrize("design", [{"distractors": 4}, {"kl_weight": 5.0}])
def test_the_native_ops_take_the_references_steps(engine, shape, design):
    def second_step(engine):
        cohort = cohort_of([small_run(**shape, **design)], engine)
        cohort.play(0)
        cohort.game.sender.flat.data.mul_(1.5)  # away from its slow copy
        log, gradient = gradient_at(cohort, 1)
        return *log.values(), gradient

    assert_close(second_step(engine), second_step(Engine(CPU, "reference")))


def test_with_more_distractors_an_untrained_receiver_wins_less(engine):
    log = cohort_of([small_run(distractors=7, batch_size=256)], engine).play(0)
    assert log["ce"].mean().item() == pytest.approx(1 / 8, abs=0.02)


def test_the_receiver_is_reinforced_on_the_distractor_that_it_drew(engine):
    objective = cohort_of([small_run(baseline=True)], engine).game.objective
    objective.receiver_baseline(torch.tensor([[0.5]]))
    message = Message(torch.zeros(1, 1, 10), torch.tensor([[1]]), *torch.zeros(2, 1, 1))
    policy = torch.tensor([[[0.4, 0.3, 0.2, 0.1]]]).log()
    log = objective(message, Chosen(torch.tensor([[[0, 2]]]), policy, torch.zeros(1, 1)))
    assert log["loss"].item() == pytest.approx(0.5 * math.log(0.2))


def test_the_divergence_is_summed_over_a_messages_steps():
    own = torch.tensor([[0.5, 0.5], [0.9, 0.1], [1, 1]]).log()
    slow = torch.tensor([[0.25, 0.75], [0.5, 0.5], [1, 1]]).log()
    expected = 0.5 * math.log(2 * 2 / 3) + 0.9 * math.log(1.8) + 0.1 * math.log(0.2)
    assert divergence(own[None, None], slow[None, None]).item() == pytest.approx(expected)


def test_the_slow_copy_is_a_moving_average_and_holds_the_sender_back(engine):
    def entropy_after_training(**design):
        cohort = cohort_of([small_run(learning_rate=0.003, steps_per_epoch=40, **design)], engine)
        cohort.take_steps(0, 40)
        return cohort.play(40)["entropy"].mean()

    assert entropy_after_training(kl_weight=10.0, kl_decay=1.0) > entropy_after_training() + 0.3

    cohort = cohort_of([small_run(kl_weight=1.0, kl_decay=0.75)], engine)
    first = cohort.game.sender.flat.detach().clone()
    cohort.take_steps(0, 1)
    second = cohort.game.sender.flat.detach().clone()
    cohort.take_steps(1, 1)
    torch.testing.assert_close(cohort.game.slow.copy.flat, 0.75 * first + 0.25 * second)


def test_third_values_have_their_ranges_and_leave_the_others_as_they_were():
    two, three = draw_scenes(4, 0), draw_scenes(4, 0, values=3)
    meanings = torch.tensor(meanings_of(3)).repeat_interleave(4, 0)
    assert all(map(torch.equal, two, three.select((meanings < 2).all(1))))
    cylinder, green, level, central, medium = (meanings == 2).T
    assert torch.equal(three.shape == 2, cylinder)
    assert (three.color[green].argmax(1) == 1).all()
    assert max(three.position[level, 1].abs().max(), three.position[central, 0].abs().max()) <= 0.75
    assert (three.size[medium] - 3.375).abs().max() <= 0.375


def test_three_values_and_zipf_frequencies_train_and_are_measured(engine, tmp_path):
    design = {"values": 3, "pictures_per_category": 5, "category_frequencies": "zipf"}
    run = small_run(**design, pretraining="feature", adversarial=True, split="necessary", epochs=1)
    (outcome,) = train([run], engine, tmp_path)
    assert outcome.lexicon.attributes["color"] == ["blue", "red", "green"]
    assert max(meaning[0] for meaning, _, _ in outcome.lexicon.entries) == 2
    assert 1 <= outcome.metrics["l_token"] < 10.001


def test_abbreviation_weighs_each_trained_categorys_mean_length():
    corpus = Corpus.cut([[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]], [[0]] * 4)
    found = abbreviation(corpus, np.array([0, 0, 1, 2]), np.array([1, 0.5, 0]))
    assert (found["l_type"], found["l_token"]) == pytest.approx((2.25, 2))


def test_a_study_learns_its_own_pictures_and_keeps_their_labels_as_text(tmp_path):
    labels = write_pictures(tmp_path)
    labels.write_text(labels.read_text().replace("place", "=<b>place").replace(",red", ",<i>$red"))
    runs = run_study(write_study(tmp_path, OWN), tmp_path / "out", {"epochs": 12})
    assert runs["converged"].any()
    assert runs["ce"].max() > 0.9
    assert {"probe_color", "probe_=<b>place"} <= set(runs.columns)
    assert runs["gen_ce"].isna().tolist() == (runs["split"] == "none").tolist()
    summary = pd.read_csv(tmp_path / "out/own/tables/summary.csv")
    assert (list(summary.columns[:2]), len(summary)) == (["split", "pretraining"], 4)
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;i&gt;$red" in page
    assert "<i>" not in page
    assert "<b>" not in page


def test_moved_pictures_are_the_same_runs_and_changed_ones_never_are(tmp_path, monkeypatch):
    write_pictures(tmp_path / "here")
    study, brief = (
        write_study(tmp_path / "here", OWN),
        {"steps_per_epoch": 2, "pretraining": "none"},
    )
    first = run_study(study, tmp_path / "out", brief)
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    monkeypatch.chdir(tmp_path)
    assert run_study(study, "out", brief | {"pictures": "there/labels.csv"}).equals(first)
    assert "there" not in Store(tmp_path / "out/own").records()[0].model_dump_json()

    sent = pickle.dumps(load_study(study))
    draw(tmp_path / "here/flat/0_red_top.png", seed=9)
    with pytest.raises(InputError, match=r"cannot join.*pictures is labels\.csv@"):
        run_study(study, "out", brief)
    monkeypatch.setattr(pictures, "_collections", {})  # as in a worker that starts later
    with pytest.raises(InputError, match="have changed since the study began"):
        _ = pickle.loads(sent).runs[0].settings.source.world


def test_every_unreadable_file_is_named_before_training(tmp_path):
    write_pictures(tmp_path)
    whole = (tmp_path / "flat/1_red_top.png").read_bytes()
    (tmp_path / "flat/1_red_top.png").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "flat/2_red_top.png").write_text("no picture")
    with pytest.raises(InputError, match=r"1_red_top\.png cannot be read.*2_red_top\.png cannot"):
        run_study(write_study(tmp_path, OWN), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_record_from_before_a_setting_existed_had_its_default(tmp_path):
    study, brief = write_study(tmp_path), {"seeds": 1, "pretraining": "none"}
    run_study(study, tmp_path, brief)
    store = Store(tmp_path / "small")
    for record in store.records():
        del record.settings["distractors"]
        write_record(record, store.record_path(record.id))
    (store.folder / ".roster.json").unlink()
    with pytest.raises(InputError, match="distractors is 1 in some and 2 in others"):
        run_study(study, tmp_path, brief | {"distractors": 2})
    assert len(run_study(study, tmp_path, brief | {"distractors": [1, 2]})) == 4
