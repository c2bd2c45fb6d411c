"""Prints the launches in a training step, for two sizes of cohort. It needs the emulator's build.

Ours are counted by the CUDA back end. Each call of torch's that makes no view counts as one.
A call that reads a value on the host is refused.
"""

import json

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from repro.bench import signaling
from repro.bench.case import copies
from repro.games.zipf.game import Zipf
from repro.games.zipf.settings import ZipfSettings
from repro.ops import build, native, wide
from repro.ops.backend import Engine
from repro.train.cohort import Cohort
from repro.train.run import Run
from tests.ops import emulation

ENGINE = Engine(torch.device("cpu"), "native")
FREE = "empty", "new_empty", "empty_like", "_unsafe_view", "detach", "lift_fresh"
READS = "_local_scalar_dense", "nonzero", "masked_select", "_unique2", "equal"


class Counting(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        assert name not in READS, f"{name} reads on the host"
        if not func.is_view and name not in FREE:
            self.calls.append(name)
        return func(*args, **(kwargs or {}))


def product(a, b):
    """One call, as on a GPU, and no arithmetic."""
    return a.new_zeros((*a.shape[:2], b.shape[2]), dtype=torch.float32)


def launches(run, size):
    cohort = Cohort(copies(run, size), ENGINE)
    cohort.prepare(only_to_time=True)
    for _ in range(2):
        before = native.extension().launches()
        with Counting() as counting:
            cohort._take_step()
    return native.extension().launches() - before + len(counting.calls)


if __name__ == "__main__":
    build.units, wide._times = emulation.units, product
    wide.thresholds[ENGINE.device] = wide.WIDEST_IN_A_BLOCK
    settings = ZipfSettings(agents="lazimpa", precision="bfloat16", batch_size=4)
    compact = signaling.stage_of(ENGINE, 0.5, pictures_per_category=10, batch_size=16).run
    runs = {"compact": compact, "lazimpa": Run(Zipf, settings, 0)}
    print(
        json.dumps({name: [launches(run, size) for size in (2, 3)] for name, run in runs.items()})
    )
