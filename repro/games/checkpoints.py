"""Tensors to and from checkpoint files."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from repro.records.checkpoint import read_arrays, write_arrays


def save_tensors(path: Path, tensors: Mapping[str, Tensor], step: int) -> None:
    write_arrays(path, {name: tensor.numpy(force=True) for name, tensor in tensors.items()}, step)


def load_into(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Fill each of `tensors` with the stored one of its name."""
    stored = read_arrays(path, {name: tuple(tensor.shape) for name, tensor in tensors.items()})
    for name, tensor in tensors.items():
        tensor.copy_(torch.from_numpy(stored[name]))
