from dataclasses import replace

import pytest
import torch
from repro.study.local import execute

from repro.errors import InputError, ReproError
from repro.games.signaling.game import SignalingGame
from repro.records.store import Store
from repro.study import cohorts
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.study.plan import make_plan
from tests.study.small import write_study


def run_study(folder, engine, *overrides, workers=2):
    folder.mkdir(exist_ok=True)
    store, seen = Store(folder / "small"), []
    plan = make_plan(load_study(write_study(folder), overrides), store, engine)
    execute(replace(plan, workers=workers), seen.append)
    return store, plan, seen


def test_a_run_is_the_same_bit_for_bit_alone_or_in_a_study_on_two_threads(either_engine, tmp_path):
    whole, _, _ = run_study(tmp_path / "whole", either_engine)
    one_cell = "seeds=1", "first_seed=1", "baseline=true", "pretraining=category"
    (alone,) = run_study(tmp_path / "alone", either_engine, *one_cell, workers=1)[0].records()
    assert {record.id: record.outcome for record in whole.records()}[alone.id] == alone.outcome


def test_finished_runs_are_skipped_and_more_can_join(engine, tmp_path):
    store, plan, seen = run_study(tmp_path, engine, "seeds=1")
    assert [job.runs for job in plan.jobs] == [0, 0, 1, 1, 1, 1]  # two encoders, shared
    assert (seen[-1].runs_done, seen[-1].share_done, seen[-1].seconds_left) == (4, 1, 0)
    written = {path: path.stat().st_mtime_ns for path in store.folder.glob("records/*")}

    assert run_study(tmp_path, engine, "seeds=1")[1].jobs == []
    assert run_study(tmp_path, engine, "seeds=2")[1].runs == 4
    assert len(store.records()) == 8
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_changed_settings_are_refused_beside_old_runs(engine, tmp_path):
    store, _, _ = run_study(tmp_path, engine, "seeds=1", "pretraining=none")
    with pytest.raises(InputError, match="epochs is 4 in some and 5 in others"):
        run_study(tmp_path, engine, "epochs=5")
    assert len(store.records()) == 2


def test_a_workers_error_reaches_the_caller(engine, tmp_path):
    with pytest.raises(ReproError, match="category pretraining diverged"):
        run_study(tmp_path, engine, "pretraining_rate=1e30")


def test_gpu_cohorts_are_of_one_shape_and_fit_the_free_memory(monkeypatch):
    game, runs = SignalingGame(), load_study(shipped_studies("compact")[0]).runs
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (8e9, 80e9))
    formed = cohorts.form_cohorts(
        runs,
        lambda run: game.shape(run.settings),
        lambda run: cohorts.cohort_size(game, run.settings, torch.device("cuda")),
    )
    assert sorted(run.id for cohort in formed for run in cohort) == sorted(run.id for run in runs)
    assert [cohort[0].seed for cohort in formed] == sorted(cohort[0].seed for cohort in formed)
    assert len(formed[0]) > 50
    for cohort in formed:
        assert len({run.settings.frozen for run in cohort}) == 1
        shared, each = game.memory(cohort[0].settings)
        assert shared + len(cohort) * each < 8e9


def test_the_paper_encoder_trains_alone_unless_it_is_frozen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (40e9, 40e9))
    sizes = {
        run.settings.frozen: cohorts.cohort_size(
            SignalingGame(), run.settings, torch.device("cuda")
        )
        for run in load_study(shipped_studies("paper")[0], ["seeds=1"]).runs
    }
    assert sizes == {False: 1, True: cohorts.MAX_COHORT}
