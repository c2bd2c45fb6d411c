"""What goes wrong with GPUs and on clusters, as far as a mock can show it."""

import contextlib
import dataclasses
import errno
import fcntl
import importlib.util
import itertools
import threading
import types
import warnings

import pandas as pd
import pytest
import submitit
import torch

from repro.api import InputError, run_study
from repro.cli import doctor
from repro.files import locked
from repro.ops import backend
from repro.ops.tally import in_fixed_point
from repro.records.store import Store
from repro.study import plan, slurm, training
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.study.memory import memory_bytes
from repro.train import graph, trainer
from repro.train.journal import Checkpoint

GPU = torch.device("cuda", 0)
TINY = {
    "name": "tiny",
    "game": "zipf",
    "profile": "quick",
    "settings": {"epochs": 1, "steps_per_epoch": 5},
}


def patch_cuda(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setattr(torch.cuda, name, value if callable(value) else lambda *_, x=value: x)


def test_a_driver_that_is_too_old_is_a_gap_and_no_traceback(monkeypatch, capsys, engine):
    patch_cuda(monkeypatch, device_count=1, is_available=False)
    doctor.examine()
    assert "ops on cuda" not in capsys.readouterr().out
    with pytest.raises(InputError, match="can use 0 GPUs"):
        backend.choose_device("cuda")


def test_a_gpu_that_torch_has_no_code_for_is_named(monkeypatch):
    patch_cuda(monkeypatch, get_device_capability=(7, 0), get_arch_list=["sm_75", "sm_100"])
    with pytest.raises(InputError, match="cuda:0 is sm_70, and this torch needs sm_75"):
        backend.choose_engine.__wrapped__(GPU)


@pytest.mark.parametrize(
    "text", ["CUBLAS_STATUS_ALLOC_FAILED in cublasCreate", "CUDA error: out of memory"]
)
@pytest.mark.parametrize("in_a_capture", [False, True])
def test_every_way_of_running_out_of_memory_halves_the_cohort(text, in_a_capture):
    def work(runs):
        try:
            if len(runs) > 1:
                raise RuntimeError(text)
        finally:
            if len(runs) > 1 and in_a_capture:
                raise RuntimeError("operation failed due to a previous error during capture")
        return runs

    assert training.within_memory(work, "ab") == ["a", "b"]


def test_training_has_tf32_off_and_leaves_it_as_it_was(monkeypatch, tmp_path, request):
    matmul, seen, real = torch.backends.cuda.matmul, [], training.train
    matmul.allow_tf32 = True
    request.addfinalizer(lambda: setattr(matmul, "allow_tf32", False))
    monkeypatch.setattr(
        training, "train", lambda *a: seen.append(matmul.fp32_precision) or real(*a)
    )
    run_study(TINY, tmp_path)
    assert (seen, matmul.fp32_precision) == (["ieee"], "tf32")


def test_a_run_and_its_report_do_without_wordfreq(monkeypatch, tmp_path):
    real = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *a: None if name == "wordfreq" else real(name, *a)
    )
    runs = run_study(TINY | {"settings": TINY["settings"] | {"n_inputs": 11}}, tmp_path)
    assert (runs["distance_natural"].isna().all(), runs["distance_monkey"].notna().all()) == (
        True,
        True,
    )
    summary = pd.read_csv(tmp_path / "tiny/tables/summary.csv")
    assert summary["l_type"].tail(3).isna().tolist() == [False, False, True]


def test_steps_go_on_while_checkpoints_are_written(monkeypatch, tmp_path):
    stepped, overlaps = threading.Event(), []
    save, advance = Checkpoint.save, trainer._Training._advance

    def slowly(checkpoint, path):
        if checkpoint.step == 0:
            overlaps.append(stepped.wait(20))
        save(checkpoint, path)

    monkeypatch.setattr(trainer, "SAVE_SECONDS", -1)
    monkeypatch.setattr(Checkpoint, "save", slowly)
    monkeypatch.setattr(trainer._Training, "_advance", lambda *a: advance(*a) or stepped.set())
    run_study(TINY, tmp_path)
    assert overlaps == [True]


def test_sums_in_fixed_point_do_not_depend_on_their_order():
    values, order = (
        torch.randn(999, generator=torch.Generator().manual_seed(0)),
        torch.arange(999).flip(0),
    )
    index, like = torch.arange(999) % 3, torch.zeros(3)
    found = in_fixed_point(like, 0, index, values)
    assert torch.equal(found, in_fixed_point(like, 0, index[order], values[order]))
    torch.testing.assert_close(found, like.scatter_add(0, index, values), atol=1e-4, rtol=0)


@pytest.mark.parametrize("fault", ["reads", "fails", None])
def test_a_step_that_cannot_be_captured_runs_without_and_says_so_once(monkeypatch, caplog, fault):
    state = types.SimpleNamespace(capturing=False, steps=0, replays=0)

    @contextlib.contextmanager
    def capturing(*_, **__):
        state.capturing = True
        try:
            yield
        finally:
            state.capturing = False

    def step():
        if state.capturing and fault:
            raise RuntimeError("operation not permitted when stream is capturing")
        if fault == "reads":
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        state.steps += not state.capturing

    stream = types.SimpleNamespace(wait_stream=id)
    recording = types.SimpleNamespace(replay=lambda: setattr(state, "replays", state.replays + 1))
    patch_cuda(
        monkeypatch, Stream=stream, current_stream=stream, CUDAGraph=recording, graph=capturing
    )
    patch_cuda(
        monkeypatch, stream=contextlib.nullcontext, get_sync_debug_mode=0, set_sync_debug_mode=0
    )
    graph._say_once.cache_clear()
    for replayed in [graph.Replayed(step, GPU) for _ in range(2)]:
        for _ in range(10):
            replayed()
    assert (state.steps, state.replays) == ((20, 0) if fault else (6, 14))
    assert caplog.text.count("without a CUDA graph") == bool(fault)
    assert ("passes a value" in caplog.text) == (fault == "reads")


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_jobs_memory_limit_counts_in_either_version_of_cgroups(tmp_path, line, file):
    for path, text in (
        ("proc/self/cgroup", f"5:cpu,cpuacct:/\n{line}"),
        (f"sys/fs/cgroup/{file}", "1000"),
    ):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    assert memory_bytes(tmp_path) == 1000


def test_a_file_system_without_flock_is_refused(monkeypatch, tmp_path):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with pytest.raises(InputError, match="has no flock"), locked(tmp_path / "lock"):
        pass


def test_slurms_jobs_each_need_few_seeds_encoders():
    study = load_study(shipped_studies("paper")[0])
    shares = [study.share(index, 8, by_seed=True).runs for index in range(8)]
    assert sorted(run.id for run in itertools.chain(*shares)) == sorted(
        run.id for run in study.runs
    )
    assert max(len({run.seed for run in share}) for share in shares) == 2


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({}, ["--gpus-per-node=1", "--mem-per-cpu=4G"]),
        ({"gpus-per-node": "a100:1", "mem": "9G"}, ["--gpus-per-node=a100:1", "--mem=9G"]),
        ({"gres": "gpu:1", "wckey": "lab"}, ["--gres=gpu:1", "--mem-per-cpu=4G", "--wckey=lab"]),
    ],
)
def test_the_users_sbatch_options_replace_ours_and_no_jobs_variables_leak(
    monkeypatch, tmp_path, options, lines
):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text(f'#!/bin/sh\n(cat "$1"; env) > {tmp_path}/seen\necho Submitted batch job 7\n')
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    for name in "SLURM_MEM_PER_NODE", "SLURM_CONF", "SBATCH_ACCOUNT":
        monkeypatch.setenv(name, "1")
    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", lambda _: 2)
    slurm._submit(
        [types.SimpleNamespace(out=tmp_path)] * 2, slurm.Cluster(None, 5, 1, 4, 2, options)
    )
    seen = (tmp_path / "seen").read_text()
    asked = [
        line.removeprefix("#SBATCH ") for line in seen.splitlines() if line.startswith("#SBATCH")
    ]
    assert [line for line in asked if line.startswith(("--g", "--mem", "--wckey"))] == lines
    assert "SLURM_MEM_PER_NODE" not in seen
    assert {"SLURM_CONF=1", "SBATCH_ACCOUNT=1"} <= set(seen.splitlines())


@pytest.mark.parametrize(("device", "timings"), [(torch.device("cpu"), 3), (GPU, 2)])
def test_a_gpu_times_one_of_the_shapes_that_cost_alike(monkeypatch, tmp_path, device, timings):
    timed, engine = [], backend.choose_engine(torch.device("cpu"), "native")
    study = load_study(TINY | {"axes": {"agents": ["standard"], "speaker_hidden": [8, 9, 99]}})
    cost = plan.footprint(study.runs[0], engine, 10**10)

    def footprint(run, *_):
        return cost._replace(step=1100 * run.settings.speaker_hidden)

    monkeypatch.setattr(plan, "footprint", footprint)
    monkeypatch.setattr(plan, "step_seconds", lambda runs, *_: timed.append(runs) or 1.0)
    monkeypatch.setattr(plan, "device_bytes", lambda _: 10**10)
    monkeypatch.setattr(plan, "cohort_size", lambda *_: 8)
    made = plan.make_plan(study, Store(tmp_path), dataclasses.replace(engine, device=device))
    assert (made.runs, len(timed)) == (3, timings)
