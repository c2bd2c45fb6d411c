"""Chooses the device and the back end, and vouches for the choice."""

import functools
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from repro.errors import InputError, ReproError
from repro.ops import native, selfcheck
from repro.ops.build import BuildError
from repro.ops.native import Backend

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Engine:
    """Where and how to compute. This is a run's provenance, never its identity."""

    device: torch.device
    backend: Backend

    @property
    def native_cpu(self) -> bool:
        return self.backend == "native" and self.device.type == "cpu"

    @property
    def hardware(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return f"cpu ({native.extension().instruction_set()})" if self.native_cpu else "cpu"


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def one_thread() -> AbstractContextManager[None]:
    """PyTorch's CPU kernels round differently with the number of threads, so results use one."""
    return threads(1)


def is_out_of_memory(error: BaseException) -> bool:
    is_cpus = isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)
    return is_cpus or isinstance(error, torch.OutOfMemoryError | MemoryError)


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def choose_devices(name: str = "auto") -> list[torch.device]:
    """`cuda` is every GPU."""
    first = choose_device(name)
    if first.type == "cpu" or ":" in name:
        return [first]
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    kind, colon, index = name.partition(":")
    if kind != "cuda" or (colon and not index.isdecimal()):
        raise InputError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"no device {name}: torch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device("cuda", int(index or 0))


def require_backend(backend: str) -> None:
    if backend not in ("auto", "native", "reference"):
        raise InputError(f"unknown back end {backend!r}: use auto, native or reference")


@functools.cache
def choose_engine(device: torch.device, backend: str = "auto") -> Engine:
    """`auto` takes the native ops, or the reference, with a warning, if they cannot be built."""
    require_backend(backend)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if backend == "reference":
        return Engine(device, "reference")
    try:
        native.require_kernels(device)
    except BuildError as error:
        if backend == "native":
            raise
        log.warning("Using the slow PyTorch reference; %s.", error)
        return Engine(device, "reference")

    try:
        refuse_if_wrong(selfcheck.disagreements(device), device)
    except RuntimeError as error:
        built = Path(str(native.extension().__file__)).parent
        raise ReproError(
            f"the native kernels do not run on {device}: {error}. Delete {built} to rebuild them."
        ) from error
    return Engine(device, "native")


def refuse_if_wrong(disagreements: list[str], device: torch.device) -> None:
    if disagreements:
        raise ReproError(
            f"refusing the native kernels: on {device} they disagree with the reference in "
            f"{', '.join(disagreements)}. --backend reference avoids them."
        )
