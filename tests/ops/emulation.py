"""Builds the extension with the CUDA kernels compiled as C++, serving CPU tensors."""

from pathlib import Path

import torch

from repro.files import digest
from repro.ops import build

SWITCH = "REPRO_TEST_EMULATES_CUDA"

_FOLDER = Path(__file__).parent / "cuda_emulation"
_real_units = build.units


def units(architectures=()):
    version = digest([path.read_text() for path in sorted(_FOLDER.iterdir())])
    real = {unit.name: unit for unit in _real_units()}
    flags = (*real["device"].flags, "-O2", f"-I{_FOLDER}", f"-DVERSION={version}")
    real["device"] = build.Unit("device", str(_FOLDER / "device.cpp"), flags)
    return list(real.values())


def poisoned(like, size):
    """Memory that reads as NaN, or as an index of -1, until a kernel writes it."""
    return like.new_full((size,), 0xFF, dtype=torch.uint8)
