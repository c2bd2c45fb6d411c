from contextlib import nullcontext

import pytest
import torch

from repro.errors import InputError
from repro.ops.backend import Engine
from repro.records.store import Store
from repro.study import cohorts, workers
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.study.plan import make_plan
from repro.train.cost import Footprint, footprint
from tests.study.small import write_study


def run_study(folder, engine, *overrides, cores=2):
    folder.mkdir(exist_ok=True)
    store, seen = Store(folder / "small"), []
    plan = make_plan(load_study(write_study(folder), overrides), store, engine, cores)
    workers.execute([plan], [engine.device] * cores, lambda *_: nullcontext(seen.append))
    return store, plan, seen


def test_a_run_is_the_same_bit_for_bit_alone_or_in_a_study_on_two_cores(either_engine, tmp_path):
    whole, _, _ = run_study(tmp_path / "whole", either_engine)
    one_cell = "seeds=1", "first_seed=1", "baseline=true", "pretraining=category"
    (alone,) = run_study(tmp_path / "alone", either_engine, *one_cell, cores=1)[0].records()
    assert {record.id: record.outcome for record in whole.records()}[alone.id] == alone.outcome


def test_finished_runs_are_skipped_and_more_can_join(engine, tmp_path):
    store, plan, seen = run_study(tmp_path, engine, "seeds=1")
    assert sum(len(job.runs) for job in plan.jobs if job.is_pretraining) == 2  # they are shared
    assert (seen[-1].runs_done, seen[-1].share_done, seen[-1].seconds_left) == (4, 1, 0)
    written = {path: path.stat().st_mtime_ns for path in store.folder.glob("records/*")}

    assert run_study(tmp_path, engine, "seeds=1")[1].jobs == []
    assert run_study(tmp_path, engine, "seeds=2")[1].runs == 4
    assert len(store.records()) == 8
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_changed_settings_are_refused_beside_old_runs(engine, tmp_path):
    store, _, _ = run_study(tmp_path, engine, "seeds=1", "pretraining=none")
    with pytest.raises(InputError, match="symbols is 16 in some and 5 in others"):
        run_study(tmp_path, engine, "symbols=5")
    assert len(store.records()) == 2


def test_gpu_cohorts_are_of_one_shape_and_fit_the_free_memory(monkeypatch):
    runs, cost = (
        load_study(shipped_studies("compact")[0]).runs,
        Footprint(10**9, 10**7, 5 * 10**7, 1, 0),
    )
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (8e9, 80e9))
    formed = cohorts.form_cohorts(
        runs, lambda _: cohorts.cohort_size(cost, Engine(torch.device("cuda"), "native"))
    )
    assert sorted(run.id for cohort in formed for run in cohort) == sorted(run.id for run in runs)
    assert [cohort[0].seed for cohort in formed] == sorted(cohort[0].seed for cohort in formed)
    for cohort in formed:
        assert len({run.settings.frozen for run in cohort}) == 1
        assert len(cohort) > 50
        assert cost.shared + len(cohort) * cost.each < 8e9


def test_a_runs_measured_memory_follows_its_batch(engine, tmp_path):
    runs = load_study(write_study(tmp_path), ["batch_size=[256, 2048]"]).runs
    small, large = (footprint(run, engine).step for run in runs[:2])
    assert 4 * small < large < 9 * small


def test_cores_that_no_worker_needs_go_to_the_kernels(engine, tmp_path, monkeypatch):
    offered = []
    monkeypatch.setattr(workers, "train_cohort", lambda *a: offered.append(a[2].threads()) or True)
    run_study(tmp_path, engine, "seeds=1", "pretraining=none", "baseline=true", cores=4)
    assert offered == [4]
