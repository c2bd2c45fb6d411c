"""Raising epochs, histories, and watching a run."""

import logging
import shutil

import pytest

from repro.api import InputError, load_history, load_runs, run_study
from repro.records.status import statuses
from repro.records.store import Store
from tests.games.objects.small import runs_of, study
from tests.study.small import outcomes, write_study
from tests.train.guide import blocks
from tests.train.helpers import store_in, train

ZIPF = {"name": "s", "game": "zipf", "profile": "quick", "settings": {"steps_per_epoch": 5}}
SIGNALING = {"name": "s", "seeds": 1}


def naming(folder, edit=lambda code: code):
    (folder / "naming.py").write_text(edit(blocks("games.md", "python")[0]))
    return {"name": "s", "game": f"{folder}/naming.py:Naming", "settings": {"steps_per_epoch": 5}}


@pytest.mark.parametrize("kind", ["objects", "taught", "zipf", "signaling", "own"])
def test_a_longer_run_carries_on_and_is_the_run_that_began_long(engine, tmp_path, caplog, kind):
    given = {
        "objects": lambda: study(receivers=2, reset_every=2),
        "taught": lambda: study(teacher_epochs=1),
        "zipf": lambda: ZIPF,
        "signaling": lambda: write_study(tmp_path),
        "own": lambda: naming(tmp_path),
    }[kind]()
    short = run_study(given, tmp_path / "a", SIGNALING | {"epochs": 2})
    with caplog.at_level(logging.INFO, "repro"):
        long = run_study(given, tmp_path / "a", SIGNALING | {"epochs": 4})
    assert f"{len(short)} of its runs carry on" in caplog.text
    assert long.equals(run_study(given, tmp_path / "b", SIGNALING | {"epochs": 4}))
    assert set(long["id"]).isdisjoint(short["id"])
    fresh, both = outcomes(tmp_path / "b/s"), outcomes(tmp_path / "a/s")
    assert (fresh.items() <= both.items(), len(both)) == (True, 2 * len(short))
    assert (statuses(tmp_path / "a")[0].done, statuses(tmp_path / "a")[0].waiting) == (len(long), 0)


def test_carrying_on_takes_only_the_new_steps(engine, tmp_path):
    run_study(study(), tmp_path, messages_every=1)
    longer = run_study(study(epochs=3), tmp_path)["id"][0]
    assert len(list(tmp_path.glob(f"s/messages/{longer}/*"))) == 2
    seconds = [
        r.provenance.training_seconds
        for r in sorted(Store(tmp_path / "s").records(), key=lambda r: r.settings["epochs"])
    ]
    assert seconds[1] >= seconds[0]


def test_a_run_that_stopped_itself_stays_stopped(engine, tmp_path):
    stops = "messages=message, stop=correct[:, 0] | (draw.step == 1))"
    given = naming(tmp_path, lambda code: code.replace("messages=message)", stops))
    run_study(given, tmp_path, {"epochs": 2})
    assert run_study(given, tmp_path, {"epochs": 5})["epoch"].tolist() == [2]


def test_without_a_checkpoint_it_starts_again_and_says_so(engine, tmp_path, caplog):
    run_study(study(), tmp_path)
    shutil.rmtree(tmp_path / "s/checkpoints")
    assert run_study(study(epochs=3), tmp_path)["epoch"].tolist() == [3]
    assert "1 of its runs start again, as the shorter ones left no checkpoint" in caplog.text


@pytest.mark.parametrize("kind", ["generations", "schedule"])
def test_a_run_whose_course_depends_on_its_length_starts_again(engine, tmp_path, caplog, kind):
    scaled = naming(
        tmp_path, lambda code: code.replace("* entropy\n", "* entropy / self.s.epochs\n")
    )
    given = study(generations=2) if kind == "generations" else scaled
    run_study(given, tmp_path / "a", {"epochs": 2})
    longer = run_study(given, tmp_path / "a", {"epochs": 3})
    assert "the number of epochs changes how they begin" in caplog.text
    assert longer.equals(run_study(given, tmp_path / "b", {"epochs": 3}))


def test_runs_of_two_lengths_are_never_pooled_and_none_is_trained_in_vain(engine, tmp_path):
    run_study(study(2), tmp_path)
    assert run_study(study(1, epochs=4), tmp_path)["epochs"].tolist() == [4, 2]
    assert len((tmp_path / "s/tables/summary.csv").read_text().splitlines()) == 3
    with pytest.raises(InputError, match="epochs = 4, which would supersede"):
        run_study(study(epochs=3), tmp_path)
    assert len(run_study(study(axes={"epochs": [2, 3]}), tmp_path / "axis")) == 2
    assert len(run_study(study(axes={"epochs": [2, 4]}), tmp_path)) == 3


def test_a_history_has_a_row_for_each_epoch_and_scores_on_request(engine, tmp_path):
    given = study(2, {"fixed_length": [False, True]}, epochs=4)
    runs = run_study(given, tmp_path / "a", scores_every=2)
    assert runs.equals(run_study(given, tmp_path / "b"))
    history = load_history(tmp_path / "a/s")
    assert list(history.columns[:5]) == ["id", "seed", "fixed_length", "epoch", "accuracy"]
    assert history["topsim"].notna().tolist() == [False, True] * 8
    last = history[history["epoch"] == 4].set_index("id").loc[runs["id"], ["accuracy", "topsim"]]
    assert last.to_numpy().tolist() == load_runs(tmp_path / "a/s")[list(last)].to_numpy().tolist()
    assert (tmp_path / "a/s/history.csv").exists()


def test_status_shows_a_running_runs_epoch_and_main_metric(engine, tmp_path):
    first, second = runs_of(2)
    train([first], engine, tmp_path)
    seen = []
    train(
        [second],
        engine,
        tmp_path,
        on_epoch=lambda *e: seen.append((e[2], statuses(store_in(tmp_path).folder))),
    )
    assert seen[1][1][0].running[0].latest == f"epoch 1 of 2, accuracy {seen[0][0]['accuracy']:.3f}"
