"""Memory for the kernels' tapes.

The C library gives large blocks back to the system, and faulting one in again costs as much as
the arithmetic that fills it. So on a CPU a step's tapes are kept for the next.
"""

import weakref

import numpy as np
import torch
from torch import Tensor

_FEWEST_BYTES_KEPT = 1 << 20
_idle: dict[int, list[np.ndarray]] = {}


def allocate(like: Tensor, size: int) -> Tensor:
    if size < _FEWEST_BYTES_KEPT or not like.is_cpu:
        return like.new_empty(size, dtype=torch.uint8)
    try:
        block = _idle[size].pop()
    except (KeyError, IndexError):
        release()  # the sizes have changed
        block = np.empty(size, dtype=np.uint8)
    view = block[:]
    weakref.finalize(view, _keep, block)
    return torch.frombuffer(view, dtype=torch.uint8)


def release() -> None:
    _idle.clear()


def _keep(block: np.ndarray) -> None:
    _idle.setdefault(block.size, []).append(block)
