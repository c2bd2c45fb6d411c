"""Shards, a process for each core, and logs."""

import subprocess
import sys

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from repro.errors import InputError
from repro.records.store import Store
from repro.report.build import write_report
from repro.study.assignment import Assignment
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.study.small import enrol, outcomes, two_processes, wait_until, write_study

IN_TWO_PROCESSES = """
import sys
from pathlib import Path
import torch
from repro.study import assignment, grid
assignment.Assignment.devices = lambda _: [torch.device("cpu")] * 2
endless = ["steps_per_epoch=1000000", "pretraining=none", "seeds=1"]
study = grid.load_study(Path(sys.argv[1]), endless)
assignment.Assignment([study], Path(sys.argv[1]).parent).train()
"""


def small(folder, out, *overrides, **options):
    return Assignment([load_study(write_study(folder), overrides)], folder / out, "cpu", **options)


@pytest.mark.parametrize("count", [1, 3, 200])
def test_shards_hold_each_run_once_and_keep_it_when_seeds_are_added(count):
    fewer, more = (load_study(shipped_studies("quick")[0], [f"seeds={n}"]) for n in (1, 2))
    shards = [fewer.share(index, count).runs for index in range(count)]
    assert sorted(run.id for runs in shards for run in runs) == sorted(r.id for r in fewer.runs)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    assert all(more.share(i, count).runs[: len(runs)] == runs for i, runs in enumerate(shards))


def test_shards_and_processes_give_the_same_runs_and_one_report(engine, tmp_path, monkeypatch):
    for index in range(2):
        small(tmp_path, f"shard-{index}").share(index, 2).train()
    with two_processes(monkeypatch):
        small(tmp_path, "devices").train()
    first, second = (outcomes(tmp_path / f"shard-{index}/small") for index in range(2))
    assert (len(first), len(second)) == (4, 4)
    assert first | second == outcomes(tmp_path / "devices/small")

    write_report([tmp_path / "shard-0", tmp_path / "shard-1/small", tmp_path / "shard-0"], tmp_path)
    assert len(pd.read_csv(tmp_path / "small/runs.csv")) == 8


def test_a_report_never_mixes_folders_of_other_settings(engine, tmp_path):
    for symbols in 1, 2:
        small(tmp_path, str(symbols), "seeds=1", "pretraining=none", f"symbols={symbols}").train()
    with pytest.raises(InputError, match="cannot share a table: symbols"):
        write_report([tmp_path / "1", tmp_path / "2"], tmp_path)


def test_an_output_folder_and_a_report_hold_one_profile(engine, tmp_path):
    brief = "seeds=1", "pretraining=none"
    small(tmp_path, "quick", *brief).train()
    with pytest.raises(InputError, match="cannot mix profiles"):
        enrol(small(tmp_path, "quick", *brief, "name=other", "profile=compact"))
    small(tmp_path, "compact", *brief, "name=other", "profile=compact").train()
    with pytest.raises(InputError, match="other is compact and small is quick"):
        write_report([tmp_path / "quick", tmp_path / "compact"], tmp_path)


def test_a_worker_saves_and_stops_even_when_its_parent_is_killed(engine, tmp_path):
    store = Store(tmp_path / "small")
    with subprocess.Popen(
        [sys.executable, "-c", IN_TWO_PROCESSES, write_study(tmp_path)]
    ) as parent:
        try:
            wait_until(lambda: len(store.claimed()) == 2)
        finally:
            parent.kill()
    wait_until(lambda: not store.claimed(), seconds=20)
    assert (
        len(list(store.folder.glob("checkpoints/*.safetensors"))) == 1
    )  # the parent had the other


def test_tensorboard_gets_each_epochs_metrics(engine, tmp_path):
    small(tmp_path, "out", "seeds=1", "pretraining=none", tensorboard=True).train()
    for record in Store(tmp_path / "out/small").records():
        (folder,) = tmp_path.glob(f"out/small/tensorboard/seed 0*{record.id}*")
        logged = EventAccumulator(str(folder)).Reload().Scalars("ce")
        assert [event.step for event in logged] == [1, 2, 3, 4]
        assert [event.value for event in logged] == pytest.approx(record.outcome.epochs["ce"])
