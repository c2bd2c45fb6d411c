"""The stages of tools/gpu_check.py. Each prints what it finds as it goes, and fails by raising."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from repro.bench import signaling, zipf
from repro.bench.case import Case
from repro.bench.suite import Suite
from repro.bench.timing import Crew
from repro.data.pictures import Rendered, cached_pictures
from repro.ops import build as building
from repro.ops import wide
from repro.ops.backend import Engine, choose_device, choose_engine, exact_products, wait_for
from repro.ops.native import extension
from repro.records.store import Store
from repro.study.cohorts import core_count

_REPRO = sys.executable, "-m", "repro"
_TESTED = (
    "tests/ops/test_*.py",
    "tests/games/**/test_*.py",
    "tests/train/test_*.py",
    "tests/api/test_*.py",
)
_FEW_PICTURES = 50  # of each category, at 128 px; a step's time does not depend on it


def _engine() -> Engine:
    return choose_engine(choose_device("cuda"), "native")


def _rows(engine: Engine) -> Iterator[tuple[Case, int]]:
    """Each with its cohort."""
    yield signaling.step_case("compact step", engine), 256
    paper = {"encoder": "narrow", "resolution": 128, "pictures_per_category": _FEW_PICTURES}
    yield signaling.step_case("paper step", engine, **paper), 1
    sizes = {"speaker_hidden": 250, "listener_hidden": 250, "batch_size": 5120}
    yield zipf.step_case("zipf step, 250/250", zipf.SMALL.model_copy(update=sizes), engine), 1


def build() -> None:
    with ThreadPoolExecutor() as pool:
        drawing = pool.submit(cached_pictures, Rendered(1000), 16)
        subprocess.run([*_REPRO, "doctor"], check=True)
        drawing.result()
    engine = _engine()
    print(f"Tensor cores: {extension().use_tensor_cores(True)}")
    print(f"cuBLAS for wide cells: {engine.device in wide.thresholds}")


def rows(compiled: bool = False) -> None:
    engine = _engine()
    with Crew(0) as crew, exact_products():
        suite = Suite(engine, crew, rounds=5)
        for case, cohort in _rows(engine):
            print(suite.run(case, [cohort], compiled).model_dump_json())


def compiled() -> None:
    rows(compiled=True)


def profile() -> None:
    engine = _engine()
    for case, cohort in _rows(engine):
        step = case.ours(cohort)
        for _ in range(6):  # past the graph's capture
            step()
        with torch.profiler.profile() as recorded:
            for _ in range(10):
                step()
            wait_for(engine.device)
        print(f"{case.name}: microseconds and launches in a step")
        for own in sorted(recorded.key_averages(), key=lambda x: -x.self_device_time_total)[:12]:
            print(f"{own.self_device_time_total / 10:10.1f}{own.count / 10:7.1f}  {own.key:.110}")


def tests() -> None:
    files = [path for pattern in _TESTED for path in sorted(Path().glob(pattern))]
    pytest = sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"
    _all_of(
        [[*pytest, "-k", "cuda and not emulated and not compiled", str(f)] for f in files], (0, 5)
    )


def sanitizers() -> None:
    program = shutil.which("compute-sanitizer") or building.find_nvcc().with_name(
        "compute-sanitizer"
    )
    check = sys.executable, "-c", "from tools.gpu_stages import _engine; _engine()"
    only_ours = "--kernel-name", "kns=run_phases", "--error-exitcode", "1"
    os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"  # or an overrun would land in torch's pool
    _all_of(
        [[str(program), "--tool", tool, *only_ours, *check] for tool in ("memcheck", "racecheck")]
    )


def grid() -> None:
    """All 1120 runs for two epochs, killed once."""
    with tempfile.TemporaryDirectory() as out:
        command = (
            *_REPRO,
            "run",
            "configs/signaling-compact.toml",
            "--set",
            "epochs=2",
            "--out",
            out,
        )
        store, started = Store(Path(out, "signaling")), time.monotonic()
        with subprocess.Popen([*command, "--device", "cuda"]) as first:
            while first.poll() is None and not store.record_paths():
                time.sleep(0.2)
            first.send_signal(signal.SIGKILL)
        print(f"Killed after {time.monotonic() - started:.0f} s")
        subprocess.run([*command, "--device", "cuda"], check=True, stdout=subprocess.DEVNULL)
        outcomes = [record.outcome for record in store.records()]
    mean = sum(own.metrics.get("ce") or 0 for own in outcomes) / len(outcomes)
    print(f"{len(outcomes)} runs in {time.monotonic() - started:.0f} s; mean c.e. {mean:.3f}")
    if len(outcomes) != 1120 or any(own.failed for own in outcomes):
        sys.exit("some runs are missing, or failed")


def _all_of(commands: Sequence[Sequence[str]], passing: Sequence[int] = (0,)) -> None:
    def passes(command: Sequence[str]) -> bool:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        is_good = done.returncode in passing
        print(command[-1], "\n".join(done.stdout.splitlines()[-1 if is_good else -40 :]))
        return is_good

    with ThreadPoolExecutor(core_count()) as pool:
        sys.exit(not all([*pool.map(passes, commands)]))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
