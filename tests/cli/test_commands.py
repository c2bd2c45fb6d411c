import os
import re
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from PIL import Image

from repro.ops import build
from repro.records.store import Store
from tests.data.test_pictures import VPYTHON
from tests.study.small import write_study

COMMAND = [sys.executable, "-m", "repro"]


def repro(*arguments, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, engine):
    folder = tmp_path_factory.mktemp("trained")
    command = "run", write_study(folder), "--set", "name=signaling", "--out", folder / "out"
    return folder / "out", command, repro(*command, "--device", "cpu")


def test_run_writes_the_output_folder_and_prints_a_table(trained):
    out, _, done = trained
    assert done.returncode == 0, done.stderr
    assert "8 of 8 runs to train" in done.stderr
    assert "Table 1" in done.stdout
    runs = pd.read_csv(out / "signaling/runs.csv")
    assert runs["baseline"].tolist() == ["no", "yes"] * 4
    named = set(pd.read_csv(out / "signaling/comparison.csv")["metric"]) - {"cvg", "mfc_ce_rho"}
    assert named | {"seed", "converged", "accuracy"} <= set(runs.columns)
    assert (out / "signaling/figures/learning-curves.png").exists()
    assert {"topsim", "posdis", "bosdis"} <= set(runs.columns)
    assert len(list(out.glob("signaling/checkpoints/*"))) == 8
    assert "http" not in (out / "report.html").read_text().replace("base64,", " ").split("<img")[0]


def test_the_same_command_again_trains_nothing(trained):
    _, command, first = trained
    again = repro(*command)
    assert "8 of 8 runs are finished" in again.stderr
    assert again.stdout == first.stdout


def test_report_needs_only_records_and_loads_no_torch(trained, tmp_path):
    out = trained[0]
    done = repro("report", out, "--out", tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0, done.stderr
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert "torch" not in imported
    assert (tmp_path / "report.html").read_text() == (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "{study}", "--set", "epoch=1"], "epoch: unknown key"),
        (["run", "missing.toml"], "cannot read missing.toml"),
        (["all", "--profile", "fast"], "unknown profile 'fast'"),
        (["all", "--backend", "triton"], "unknown back end 'triton'"),
        (["all", "--device", "cuda:64"], "no device cuda:64"),
        (["report", "{study}"], "no records"),
        (["all", "--shard", "0/4"], "--shard takes I/N"),
        (["all", "--partition", "gpu"], "--partition has no effect with --executor local"),
        (["all", "--executor", "slurm", "--sbatch", "a\nb"], "--sbatch takes KEY=VALUE"),
    ],
)
def test_bad_input_is_one_line_and_status_2_before_any_work(tmp_path, arguments, message):
    study = write_study(tmp_path)
    done = repro(*(a.format(study=study) for a in arguments), "--out", tmp_path / "out")
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_help_loads_nothing_heavy():
    done = repro("all", "--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--shard" in done.stdout
    assert not imported & {"torch", "numpy", "pandas"}


def test_status_counts_the_runs(trained):
    header, row = repro("status", trained[0]).stdout.splitlines()
    counts = dict(zip(header.split(), row.split(), strict=True))
    assert (counts["study"], counts["done"], counts["waiting"]) == ("signaling", "8", "0")


def test_a_dry_run_prints_runs_memory_and_time_and_writes_nothing(tmp_path, engine):
    done = repro("run", write_study(tmp_path), "--dry-run", "--out", tmp_path / "out")
    assert re.search(r"8 of 8 runs to train.*[\d.]+ GB and about \d+ s", done.stdout)
    assert "pretraining: none, category" in done.stdout
    assert not (tmp_path / "out").exists()


def test_doctor_checks_the_kernels_and_names_each_remedy(tmp_path, engine):
    assert re.search("ok +ops on cpu .*they agree", repro("doctor").stdout)
    done = repro("doctor", CXX="no-such-compiler", CUDA_HOME="/none", REPRO_CACHE=str(tmp_path))
    assert done.returncode == 0
    assert re.search(r"gap +C\+\+ compiler .*install g\+\+", done.stdout)
    assert re.search(r"gap +CUDA compiler .*pip install '.\[cuda\]'", done.stdout)


@pytest.mark.skipif(build.prebuilt().exists(), reason="the kernels were built ahead of time")
def test_without_a_compiler_the_reference_trains_and_says_so_once(tmp_path):
    command = "run", write_study(tmp_path), "--set", "seeds=1", "--out", tmp_path
    environment = {"CXX": "no-such-compiler", "REPRO_CACHE": str(tmp_path / "cache")}
    refused = repro(*command, "--backend", "native", **environment)
    assert refused.returncode == 2
    assert "Traceback" not in refused.stderr
    assert refused.stderr.splitlines()[-1].startswith("error: no C++ compiler")

    done = repro(*command, **environment)
    assert done.stderr.count("no C++ compiler") == 1
    assert [r.provenance.backend for r in Store(tmp_path / "small").records()] == ["reference"] * 4


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(tmp_path, engine, sent):
    endless = "--set", "steps_per_epoch=1000000", "--set", "pretraining=none"
    command = [*COMMAND, "run", write_study(tmp_path), *endless, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("runs to train" in line for line in process.stderr)
        time.sleep(1)
        process.send_signal(sent)
        assert "Stopped" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert list(tmp_path.glob("small/checkpoints/*.safetensors"))


def test_render_draws_scenes_under_their_names(tmp_path):
    done = repro("data", "render", "--scenes", VPYTHON / "scenes.json", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert {p.name for p in tmp_path.iterdir()} == {p.name for p in VPYTHON.glob("*.png")}
    assert Image.open(tmp_path / "000.png").size == (128, 128)


def test_render_names_the_studys_scenes_as_the_authors_did(tmp_path):
    repro("data", "render", "--per-category", "1", "--out", tmp_path)
    picture = Image.open(tmp_path / "13_cube_red_up_left_big.png")
    red, _, blue = picture.getpixel((30, 30))
    assert red > blue
    assert len(set(picture.getpixel((98, 98)))) == 1
