"""Loads the compiled extension, once in a process."""

import importlib.util
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Literal

import torch
from torch import Tensor

from repro.ops import build, tapes

Backend = Literal["native", "reference"]

_lock = threading.Lock()
_module: ModuleType | None = None
_cuda_failure: build.BuildError | None = None


def extension() -> ModuleType:
    """The extension, built if need be."""
    global _module
    if _module is None:
        with _lock:
            _module = _module or _load_best()
    return _module


def load(library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(library.stem, library)
    assert spec is not None
    assert spec.loader is not None
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise build.BuildError(f"{library} does not load; delete it to rebuild: {error}") from error
    module.connect(torch, tapes.allocate, _stream)
    return module


def require_kernels(device: torch.device) -> None:
    extension()
    if device.type == "cuda" and _cuda_failure is not None:
        raise _cuda_failure


def needs_gradient(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def check_faults(device: torch.device) -> None:
    """Wait for the device, and raise if a kernel has met a bad index since the last call."""
    extension().check_faults(torch.empty(0, device=device))


@contextmanager
def kernel_threads(count: int) -> Iterator[None]:
    """How many threads the calling one's CPU kernels may use. It changes no result."""
    before = extension().set_threads(count)
    try:
        yield
    finally:
        extension().set_threads(before)


def _stream(index: int) -> int:
    return torch.cuda.current_stream(index).cuda_stream


def _load_best() -> ModuleType:
    """A missing or unfit nvcc costs the CUDA kernels, and not the CPU ones."""
    global _cuda_failure
    if build.prebuilt().exists():
        return load(build.prebuilt())
    if torch.cuda.is_available():
        try:
            return load(build.build(build.units(_architectures())))
        except build.BuildError as error:
            _cuda_failure = error
    return load(build.build(build.units()))


def _architectures() -> list[str]:
    capabilities = {torch.cuda.get_device_capability(i) for i in range(torch.cuda.device_count())}
    return [f"{major}{minor}" for major, minor in sorted(capabilities)]
