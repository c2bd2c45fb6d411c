"""Version 0.1.0 (commit 2b49c20) wrote outcomes.json and half-done/, from the two studies here.

Its `quick` profile was float32. Nothing may write them again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from repro import locations
from repro.api import load_runs, run_study
from repro.cli import training
from repro.cli.main import app
from repro.errors import InputError
from repro.records.checkpoint import read_arrays, saved_step
from repro.records.store import Store
from repro.study.grid import load_study
from repro.train import trainer

HERE = Path(__file__).parent
OUTCOMES = json.loads((HERE / "outcomes.json").read_text())
RUNS = {"pictures": 8, "codes": 5}
AS_RELEASED = {"pictures": {"encoder_activation": "none", "distinct_target": False}, "codes": {}}


def test_as_of_gives_a_profiles_released_ids(monkeypatch):
    asked = []
    monkeypatch.setattr(training, "_print_plans", lambda work, _: asked.extend(work.studies))
    command = "all --profile compact --as-of 0.1 --dry-run"
    CliRunner().invoke(app, command, catch_exceptions=False)
    assert {study.profile for study in asked} == {"compact"}
    ids = set((HERE / "compact-ids.txt").read_text().split())
    assert set() < ids <= {run.id for study in asked for run in study.runs}


def test_as_of_refuses_what_that_release_would_have():
    study = load_study(
        locations.bundled("configs") / "zipf-compact.toml", ["alphabet=3", "n_inputs=2000"]
    )
    with pytest.raises(InputError, match=r"--as-of 0.1: .*max_len = 10 give only 1023 messages"):
        study.as_of("0.1")


def assert_as_released(folder):
    store = Store(folder)
    assert len(store.records()) == RUNS[folder.name]
    for record in store.records():
        then, now = OUTCOMES[record.id], record.outcome
        weights = read_arrays(store.weights_path(record.id))
        norms = {name: np.linalg.norm(weight) for name, weight in weights.items()}
        assert now.reported_epoch == then["reported_epoch"]
        assert list(now.metrics)[: len(then["metrics"])] == list(then["metrics"])
        assert norms.keys() == then["weight_norms"].keys()
        assert now.first_losses == pytest.approx(then["first_losses"], abs=1e-4)
        for found, expected in [
            (now.metrics, then["metrics"]),
            (now.epochs, then["epochs"]),
            (norms, then["weight_norms"]),
        ]:
            for name, value in expected.items():
                close = pytest.approx(value, abs=tolerance(name))
                is_redefined = name.endswith("_cv") and record.format > 1
                assert is_redefined or found[name] == close, (name, then["label"])


def tolerance(name):
    if name == "accuracy":
        return 0.01  # two of the 256 episodes, which are all near a tie
    # Batch norm cancels much of that bias's gradient, and RMSProp magnifies the rounding left.
    return 2e-3 if name.endswith(("patch.bias", "moments")) else 1e-4


@pytest.mark.parametrize("study", RUNS)
def test_short_runs_end_as_they_did(study, tmp_path):
    run_study(
        HERE / f"{study}.toml",
        tmp_path,
        AS_RELEASED[study] | {"precision": "float32"},
        device="cpu",
    )
    assert_as_released(tmp_path / study)


@pytest.mark.parametrize("study", RUNS)
def test_a_half_done_folder_finishes_with_its_ids(study, tmp_path, monkeypatch):
    starts = []
    monkeypatch.setattr(
        trainer,
        "_Training",
        lambda saved, context, real=trainer._Training: (
            starts.extend((run.id, own.step) for run, own in saved.items()) or real(saved, context)
        ),
    )
    shutil.copytree(HERE / "half-done", tmp_path / "out")
    finished = {path: path.read_bytes() for path in tmp_path.glob("out/*/records/*")}
    run_study(HERE / f"{study}.toml", tmp_path / "out", device="cpu")
    assert_as_released(tmp_path / "out" / study)
    for path in HERE.glob(f"half-done/{study}/checkpoints/*"):
        assert (path.stem, saved_step(path)) in starts
    assert finished == {path: path.read_bytes() for path in finished}


def test_a_released_record_is_given_todays_measures_and_is_not_rewritten(engine, tmp_path):
    shutil.copytree(HERE / "half-done/pictures/records", tmp_path / "old/pictures/records")
    (path,) = tmp_path.glob("old/pictures/records/*")
    stored, old = path.read_bytes(), load_runs(tmp_path / "old/pictures").iloc[0]
    settings = AS_RELEASED["pictures"] | {"precision": "float32"}
    new = run_study(HERE / "pictures.toml", tmp_path / "new", settings, device="cpu")
    new = new.set_index("id").loc[old["id"]]
    names = [name for name in new.index if name.endswith(("_cv", "_chance"))]
    assert old[names].tolist() == pytest.approx(new[names].tolist(), nan_ok=True)
    assert any(old[name] != OUTCOMES[old["id"]]["metrics"][name] for name in names[:5])
    assert path.read_bytes() == stored
