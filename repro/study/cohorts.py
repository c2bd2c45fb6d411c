"""Groups runs into cohorts, and sizes them for the machine."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import joblib
import torch

from repro.ops.backend import Engine
from repro.study.memory import memory_bytes
from repro.train.cost import Footprint
from repro.train.run import Run

# Larger cohorts add little speed, and would hold back the first tables.
MAX_COHORT = {"cpu": 32, "cuda": 256}
MEMORY_SHARE = 0.6
# A core's cohort spreads the cost of Python over its runs, until they outgrow its cache.
_CPU_STEP_BYTES = 12_000_000


def cohort_size(cost: Footprint, engine: Engine) -> int:
    device = engine.device
    if device.type == "cpu" and engine.backend == "reference":
        return 1  # torch's products round differently with the number of runs
    fitting = (memory_budget(device) - cost.shared) // max(cost.each, 1)
    if device.type == "cpu":
        fitting = min(fitting // core_count(), _CPU_STEP_BYTES // max(cost.step, 1))
    return max(1, min(MAX_COHORT[device.type], fitting))


def memory_budget(device: torch.device) -> int:
    if device.type == "cpu":
        return int(memory_bytes() * MEMORY_SHARE)
    torch.cuda.empty_cache()  # what torch keeps for reuse is free to us
    return int(torch.cuda.mem_get_info(device)[0] * MEMORY_SHARE)


def device_bytes(device: torch.device) -> int:
    return memory_bytes() if device.type == "cpu" else torch.cuda.mem_get_info(device)[1]


def core_count() -> int:
    """Within any affinity mask, and any container's quota."""
    return int(joblib.cpu_count())


def grouped(runs: Iterable[Run], kind: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        groups[kind(run)].append(run)
    return list(groups.values())


def form_cohorts(
    runs: Sequence[Run], size: Callable[[Run], int], at_least: int = 1
) -> list[list[Run]]:
    """Of one shape each, as even as can be, and in the order of their first runs."""
    groups = grouped(runs, lambda run: run.cohort_key)
    counts = [math.ceil(len(group) / size(group[0])) for group in groups]
    while sum(counts) < min(at_least, len(runs)):
        counts[max(range(len(groups)), key=lambda i: len(groups[i]) / counts[i])] += 1
    cohorts = [
        group[len(group) * part // count : len(group) * (part + 1) // count]
        for group, count in zip(groups, counts, strict=True)
        for part in range(count)
    ]
    place = {run.id: index for index, run in enumerate(runs)}
    return sorted(cohorts, key=lambda cohort: place[cohort[0].id])
