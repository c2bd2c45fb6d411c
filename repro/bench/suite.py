"""Runs every case against every baseline."""

import logging
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import BaseModel

from repro import __version__
from repro.bench.case import Case
from repro.bench.signaling import cases as signaling
from repro.bench.timing import Contender, Timing, scaling, time_in_turns
from repro.bench.zipf import cases as zipf
from repro.games.graph import Replayed
from repro.ops.backend import Engine
from repro.ops.native import extension
from repro.study.cohorts import core_count

log = logging.getLogger(__name__)

ONE_THREAD = "eager, one thread"
CORE_EACH = "eager, one thread x cores"


class Baseline(BaseModel):
    name: str
    median_ms: float
    spread: float


class Ours(BaseModel):
    cohort: int
    median_ms: float  # for one run
    spread: float
    speedup: float  # over `against`, the best baseline for this many runs
    against: str


class CaseResult(BaseModel):
    name: str
    mean_length: float | None
    floor_ms: float | None  # the matrix products at the device's peak rate
    baselines: list[Baseline]
    ours: list[Ours]


class Benchmark(BaseModel):
    version: str
    torch: str
    device: str
    cores: int
    peak_gflops: float
    step_speedup: float
    frozen_step_speedup: float
    zipf_step_speedup: float
    core_scaling: float | None  # the step on all cores over the step on one
    machine_scaling: float | None  # the same for pure arithmetic: the most that the cores give
    cases: list[CaseResult]


def run_suite(
    engine: Engine, cohorts: Sequence[int], rounds: int, compiled: bool = True
) -> Benchmark:
    """`compiled` adds a `torch.compile` baseline, on a GPU."""
    on_cpu = engine.device.type == "cpu"
    torch.manual_seed(0)
    cores, peak = core_count(), _peak_flops(engine)
    all_cases = [*signaling.cases(engine), *zipf.cases(engine)]
    results = [
        _run_case(case, _baselines(case, engine, compiled), engine, cohorts, rounds, peak)
        for case in all_cases
    ]

    def speedup_of(name: str) -> float:
        """At the mean length near 4, which comes first, and the largest cohort."""
        result = next(result for result in results if result.name == name)
        return max(result.ours, key=lambda ours: ours.cohort).speedup

    core_scaling = machine_scaling = None
    if on_cpu:
        step = next(case for case in all_cases if case.name == "step, unfrozen")
        workloads = [step.ours(1)[0] for _ in range(cores)], [extension().peak_flops] * cores
        core_scaling, machine_scaling = scaling(workloads, 5 * rounds)
    return Benchmark(
        version=__version__,
        torch=str(torch.__version__),
        device=f"{_processor()}, {engine.hardware}" if on_cpu else engine.hardware,
        cores=cores,
        peak_gflops=peak / 1e9,
        step_speedup=speedup_of("step, unfrozen"),
        frozen_step_speedup=speedup_of("step, frozen"),
        zipf_step_speedup=speedup_of("zipf step"),
        core_scaling=core_scaling,
        machine_scaling=machine_scaling,
        cases=results,
    )


def _run_case(
    case: Case,
    usual: dict[str, Contender],
    engine: Engine,
    cohorts: Sequence[int],
    rounds: int,
    peak: float,
) -> CaseResult:
    log.info("Timing %s", case.name)
    cohorts = sorted({min(size, case.largest_cohort) for size in cohorts})
    ours = [Contender(*case.ours(size), core_count()) for size in cohorts]
    timings = time_in_turns([*usual.values(), *ours], rounds, engine.device)
    baselines = dict(zip(usual, timings, strict=False))
    return CaseResult(
        name=case.name,
        mean_length=case.mean_length,
        floor_ms=case.flops and 1000 * case.flops / peak,
        baselines=[Baseline(name=name, **timing._asdict()) for name, timing in baselines.items()],
        ours=[
            compare(size, timing, baselines, core_count())
            for size, timing in zip(cohorts, timings[len(usual) :], strict=True)
        ],
    )


def compare(cohort: int, ours: Timing, baselines: dict[str, Timing], cores: int) -> Ours:
    """With several runs to do, the usual code could have a process on each core.

    It is credited with that, at perfect scaling.
    """
    times = {name: timing.median_ms for name, timing in baselines.items()}
    if ONE_THREAD in times and min(cohort, cores) > 1:
        times[CORE_EACH] = times[ONE_THREAD] / min(cohort, cores)
    best = min(times, key=times.__getitem__)
    return Ours(cohort=cohort, **ours._asdict(), speedup=times[best] / ours.median_ms, against=best)


def _baselines(case: Case, engine: Engine, compiled: bool) -> dict[str, Contender]:
    calls = {"eager": case.usual().call}
    if engine.device.type == "cuda":
        calls["CUDA graph"] = Replayed(case.usual().call, engine.device)
        call, model = case.usual()
        if compiled and model is not None:
            torch.compiler.reset()  # or the cases together would pass its limit on recompiling
            model.compile()
            calls["torch.compile"] = call
    found = {name: Contender(call, 1, core_count()) for name, call in calls.items()}
    if engine.device.type == "cpu":
        found[ONE_THREAD] = Contender(case.usual().call, 1, 1)
    return found


def _peak_flops(engine: Engine) -> float:
    if engine.device.type == "cpu":
        return core_count() * float(max(extension().peak_flops() for _ in range(9)))
    square = torch.randn(4096, 4096, device=engine.device)
    (timing,) = time_in_turns([Contender(lambda: square @ square, 1, 1)], 5, engine.device)
    return 2 * 4096**3 / (timing.median_ms / 1000)


def _processor() -> str:
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()
