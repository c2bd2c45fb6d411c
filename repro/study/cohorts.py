"""Groups runs into cohorts, and sizes them for the machine."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import torch

from repro.games.protocol import Game, Run, Settings

# Larger cohorts add little speed, and would hold back the first tables.
MAX_COHORT = 256
MEMORY_SHARE = 0.6


def cohort_size(game: Game[Any], settings: Settings, device: torch.device) -> int:
    """A GPU takes as many runs as fit. A core is fastest with one run in its cache."""
    if device.type == "cpu" or game.fills_a_gpu(settings):
        return 1
    torch.cuda.empty_cache()  # what torch keeps for reuse is free to us
    free, _ = torch.cuda.mem_get_info(device)
    return min(MAX_COHORT, runs_that_fit(game, settings, free))


def worker_count(game: Game[Any], cells: Sequence[Settings], device: torch.device) -> int:
    """How many cohorts train at once."""
    if device.type != "cpu":
        return 1
    return min([core_count(), *(runs_that_fit(game, cell, memory_bytes()) for cell in set(cells))])


def core_count() -> int:
    """Within any affinity mask, and any container's quota."""
    return int(joblib.cpu_count())


@cache
def memory_bytes() -> int:
    """The machine's, or less under the limit of a container or a Slurm job (cgroups v2)."""
    group = Path(Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip().lstrip("/"))
    files = (Path("/sys/fs/cgroup", level, "memory.max") for level in [group, *group.parents])
    limits = (file.read_text().strip() for file in files if file.exists())
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit != "max")])


def runs_that_fit(game: Game[Any], settings: Settings, memory: int) -> int:
    shared, each = game.memory(settings)
    return max(1, int(memory * MEMORY_SHARE - shared) // each)


def form_cohorts(
    runs: Sequence[Run[Any]],
    kind: Callable[[Run[Any]], Hashable],
    size: Callable[[Run[Any]], int],
) -> list[list[Run[Any]]]:
    """Cohorts of one kind each, in the order of their first runs."""
    cohorts: list[list[Run[Any]]] = []
    filling: dict[Hashable, list[Run[Any]]] = defaultdict(list)
    for run in runs:
        cohort = filling[key := kind(run)]
        if not cohort:
            cohorts.append(cohort)
        cohort.append(run)
        if len(cohort) >= size(run):
            del filling[key]
    return cohorts
