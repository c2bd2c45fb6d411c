"""Runs every case against every baseline."""

import logging
import math
import platform
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from pydantic import BaseModel

from repro import __version__
from repro.bench import naming, signaling, zipf
from repro.bench.case import Call, Case
from repro.bench.timing import Crew, Timer, Timing, time_in_turns, timer
from repro.ops.backend import Engine, one_thread
from repro.ops.native import extension
from repro.study.cohorts import cohort_size, core_count
from repro.train.cost import footprint
from repro.train.graph import Replayed

log = logging.getLogger(__name__)

EAGER, AUTOCAST, ONE_THREAD, CORE_EACH = "eager", "autocast", ", one thread", " x cores"
# Each headline's case, and whether it is the one of the longer messages.
HEADLINES = {
    "step": ("step, unfrozen", False),
    "frozen_step": ("step, frozen", False),
    "long_step": ("step, unfrozen", True),
    "zipf_step": ("zipf step", False),
    "naming_step": ("naming step", False),
}


class Baseline(BaseModel):
    name: str
    median_ms: float
    spread: float


class Ours(BaseModel):
    cohort: int  # the runs to train, which on a CPU are shared among the cores
    median_ms: float  # for one run
    spread: float
    speedup: float  # over `against`, the best float32 baseline for this many runs
    against: str
    speedup_over_best: float  # counting those under bfloat16 autocast too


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
    long_step_speedup: float
    zipf_step_speedup: float
    naming_step_speedup: float
    speedups_over_best: dict[str, float]  # the same five, over float32 or autocast
    step_costs: dict[str, float]  # as multiples of the plain step's time
    core_scaling: float | None  # the step on all cores over the step on one
    machine_scaling: float | None  # the same for pure arithmetic: the most that the cores give
    cases: list[CaseResult]


def run_suite(
    engine: Engine, cohorts: Sequence[int], rounds: int, compiled: bool = True
) -> Benchmark:
    """`compiled` adds a `torch.compile` baseline, on a GPU."""
    on_cpu = engine.device.type == "cpu"
    torch.manual_seed(0)
    with Crew(core_count() if on_cpu else 0) as crew:
        suite = Suite(engine, crew, rounds)
        every = [*signaling.cases(engine), *zipf.cases(engine), *naming.cases(engine)]
        results = [suite.run(case, sorted(set(cohorts)), compiled) for case in every]
        variants = list(signaling.variants(engine))
        plain, *others = suite.time([suite.ours(c, max(cohorts), c.name) for c in variants])
        scalings = suite.scalings(variants[0]) if on_cpu else (None, None)

    def headline(name: str, is_long: bool) -> Ours:
        return [result for result in results if result.name == name][is_long].ours[-1]

    found = {key: headline(*case) for key, case in HEADLINES.items()}
    return Benchmark(
        version=__version__,
        torch=str(torch.__version__),
        device=device_name(engine),
        cores=core_count(),
        peak_gflops=suite.peak / 1e9,
        **{f"{key}_speedup": ours.speedup for key, ours in found.items()},
        speedups_over_best={key: ours.speedup_over_best for key, ours in found.items()},
        step_costs={
            case.name: timing.median_ms / plain.median_ms
            for case, timing in zip(variants[1:], others, strict=True)
        },
        core_scaling=scalings[0],
        machine_scaling=scalings[1],
        cases=results,
    )


def device_name(engine: Engine) -> str:
    on_cpu = engine.device.type == "cpu"
    return f"{_processor()}, {engine.hardware}" if on_cpu else engine.hardware


def compare(cohort: int, ours: Timing, baselines: dict[str, Timing], cores: int) -> Ours:
    """With several runs to do, the usual code could have a process on each core.

    It is credited with that, at perfect scaling.
    """
    times = {name: timing.median_ms for name, timing in baselines.items()}
    for name in baselines:
        if name.endswith(ONE_THREAD) and min(cohort, cores) > 1:
            times[name + CORE_EACH] = times[name] / min(cohort, cores)
    best = min((name for name in times if AUTOCAST not in name), key=times.__getitem__)
    return Ours(
        cohort=cohort,
        **ours._asdict(),
        speedup=times[best] / ours.median_ms,
        against=best,
        speedup_over_best=min(times.values()) / ours.median_ms,
    )


class Suite:
    def __init__(self, engine: Engine, crew: Crew, rounds: int) -> None:
        self._engine, self._crew, self._rounds = engine, crew, rounds
        self._device, self._cores = engine.device, core_count()
        self.peak = self._peak_flops()

    def run(self, case: Case, cohorts: Sequence[int], compiled: bool) -> CaseResult:
        log.info("Timing %s", case.name)
        usual = self.baselines(case, compiled)
        ours = [self.ours(case, runs, str(runs)) for runs in cohorts]
        timings = self.time([*((own, 1) for own in usual.values()), *ours])
        baselines = dict(zip(usual, timings, strict=False))
        return CaseResult(
            name=case.name,
            mean_length=case.mean_length,
            floor_ms=case.flops and 1000 * case.flops / self.peak,
            baselines=[Baseline(name=name, **t._asdict()) for name, t in baselines.items()],
            ours=[
                compare(runs, timing, baselines, self._cores)
                for runs, timing in zip(cohorts, timings[len(usual) :], strict=True)
            ],
        )

    def ours(self, case: Case, runs: int, slot: str, cores: int = 0) -> tuple[Timer, int]:
        """As a study would train them: in cohorts of its size, and on a CPU one on each core."""
        with one_thread():
            largest = cohort_size(footprint(case.run, self._engine), self._engine)
        if runs == 1 or self._device.type != "cpu":
            size = min(runs, largest)
            return timer(case.ours(size), self._device, size, ours=self._cores), size
        cores = cores or min(self._cores, runs)
        size = min(math.ceil(runs / cores), largest)
        return self._crew.timer(slot, partial(case.ours, size), size, cores), size * cores

    def time(self, timers: Sequence[tuple[Timer, int]], rounds: int = 0) -> list[Timing]:
        return time_in_turns(timers, rounds or self._rounds, self._device)

    def scalings(self, step: Case) -> tuple[float, float]:
        counts = 1, self._cores
        timers = [self.ours(step, 1024, f"on {cores}", cores) for cores in counts]
        timers += [(self._crew.timer("peak", _arithmetic, 1, cores), cores) for cores in counts]
        ms = [timing.median_ms for timing in self.time(timers, 3 * self._rounds)]
        return ms[0] / ms[1], ms[2] / ms[3]

    def baselines(self, case: Case, compiled: bool) -> dict[str, Timer]:
        assert case.usual is not None
        calls, device = {}, self._device
        for name in EAGER, AUTOCAST:
            # The cache of cast weights would outlive a graph's capture.
            cast = torch.autocast(
                device.type, torch.bfloat16, name == AUTOCAST, device.type == "cpu"
            )
            calls[name] = cast(case.usual().call)
            if device.type == "cuda":
                calls[f"{name}, CUDA graph"] = Replayed(cast(case.usual().call), device)
        if device.type == "cuda" and compiled and (usual := case.usual()).model is not None:
            torch.compiler.reset()  # or the cases together would pass its limit on recompiling
            usual.model.compile()
            calls["torch.compile"] = usual.call
        found = {name: timer(call, device, torchs=self._cores) for name, call in calls.items()}
        if device.type == "cpu":
            found |= {name + ONE_THREAD: timer(call, device) for name, call in calls.items()}
        return found

    def _peak_flops(self) -> float:
        """In bfloat16, as the profiles are."""
        if self._device.type == "cpu":
            return self._cores * float(max(extension().peak_flops(True) for _ in range(9)))
        square = torch.randn(4096, 4096, device=self._device).bfloat16()
        (timing,) = self.time([(timer(lambda: square @ square, self._device), 1)])
        return 2 * 4096**3 / (timing.median_ms / 1000)


def _arithmetic() -> Call:
    return partial(extension().peak_flops, True)


def _processor() -> str:
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()
