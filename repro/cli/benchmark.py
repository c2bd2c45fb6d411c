"""Prints a benchmark."""

from repro.bench.setups import SEEDS, Setups
from repro.bench.suite import Baseline, Benchmark, Ours
from repro.cli.columns import print_columns


def print_benchmark(result: Benchmark) -> None:
    print(f"{result.device}; {result.cores} cores; torch {result.torch}")
    print(
        "Milliseconds for one run's batch: the median, and the interquartile range's share of it."
    )
    print(f"A floor is the matrix products at the measured {result.peak_gflops:.0f} GFLOP/s.\n")

    first = result.cases[0]
    columns = [baseline.name for baseline in first.baselines]
    cohorts = sorted({ours.cohort for case in result.cases for ours in case.ours})
    rows = [["case", "length", "floor", *columns, *(f"{size} runs" for size in cohorts)]]
    for case in result.cases:
        baselines = {baseline.name: _time(baseline) for baseline in case.baselines}
        timed = {ours.cohort: f"{_time(ours)} {ours.speedup:.1f}x" for ours in case.ours}
        rows.append(
            [
                case.name,
                f"{case.mean_length:.1f}" if case.mean_length else "",
                f"{case.floor_ms:.2g}" if case.floor_ms else "",
                *(baselines.get(name, "") for name in columns),
                *(timed.get(size, "") for size in cohorts),
            ]
        )
    print_columns(rows)

    print("\nEach ratio is over the best float32 baseline for that many runs.")
    if result.core_scaling is not None:
        print("On a CPU that includes one thread on every core, assumed to scale perfectly.")
        print(f"Our step on all cores against one: {result.core_scaling:.2f}x", end="; ")
        print(f"pure arithmetic: {result.machine_scaling:.2f}x")
    for name, cost in result.step_costs.items():
        print(f"A step with {name} takes {cost:.2f} times the plain one's time.")
    print()
    rows = [["", "over float32", "over that or bfloat16 autocast"]]
    for key, best in result.speedups_over_best.items():
        rows.append([key, f"{getattr(result, f'{key}_speedup'):.1f}x", f"{best:.1f}x"])
    print_columns(rows)


def print_setups(result: Setups) -> None:
    print(f"{result.device}; {result.cores} cores; torch {result.torch}")
    print(f"Milliseconds for one run's step, of {SEEDS} seeds; for a drop-in module, of one.")
    print("The command is all of repro run, against the usual code's steps alone.\n")
    rows = [["set-up", "size", "usual", "ours", "step", "over autocast too", "command"]]
    for row in result.rows:
        ratios = f"{row.step.speedup:.1f}x", f"{row.step.speedup_over_best:.1f}x"
        command = row.command_seconds and f"{row.command_seconds:.0f} s {row.command_speedup:.1f}x"
        rows.append(
            [row.setup, row.size, f"{row.usual_ms:.3g}", _time(row.step), *ratios, command or ""]
        )
    print_columns(rows)


def _time(timing: Baseline | Ours) -> str:
    return f"{timing.median_ms:.3g} ({timing.spread:.0%})"
