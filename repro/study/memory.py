"""How much memory this process may have."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path


@cache
def memory_bytes(root: Path = Path("/")) -> int:
    """The machine's, or less under the limit of a container or a Slurm job."""
    limits = (file.read_text().strip() for file in _limit_files(root) if file.exists())
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit != "max")])


def _limit_files(root: Path) -> Iterator[Path]:
    """Of its cgroup and those above that, in version 2 and in version 1."""
    names = {"": "memory.max", "memory": "memory.limit_in_bytes"}
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for controller in names.keys() & controllers.split(","):
            for level in group, *group.parents:
                yield root / "sys/fs/cgroup" / controller / level / names[controller]
