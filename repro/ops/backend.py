"""Chooses the device and the back end, and vouches for the choice."""

import functools
import logging
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from repro.errors import InputError, ReproError
from repro.ops import native, selfcheck, wide
from repro.ops.build import BuildError
from repro.ops.native import Backend

log = logging.getLogger(__name__)

_FALLBACK = (
    "Not using %s on %s, where they fail the self-check (%s). Training is right, but slower."
)
_OUT_OF_MEMORY = (
    "DefaultCPUAllocator",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_ALLOC_FAILED",
    "out of memory",
)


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


@contextmanager
def exact_products() -> Iterator[None]:
    """Many images turn TF32 on, which would change what float32 means."""
    matmul = torch.backends.cuda.matmul
    if was_on := matmul.fp32_precision == "tf32":
        matmul.allow_tf32 = False  # this name sets both of torch's flags, which must agree
    try:
        yield
    finally:
        if was_on:
            matmul.allow_tf32 = True


def gpu_count() -> int:
    """With too old a driver torch counts a GPU that it cannot use."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def is_out_of_memory(error: BaseException) -> bool:
    """Within a capture it may be only the context of the error that ends the capture."""
    is_named = isinstance(error, RuntimeError) and any(x in str(error) for x in _OUT_OF_MEMORY)
    if is_named or isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return error.__context__ is not None and is_out_of_memory(error.__context__)


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def choose_devices(name: str = "auto") -> list[torch.device]:
    """`cuda` is every GPU."""
    first = choose_device(name)
    if first.type == "cpu" or ":" in name:
        return [first]
    return [torch.device("cuda", index) for index in range(gpu_count())]


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    kind, colon, index = name.partition(":")
    if kind != "cuda" or (colon and not index.isdecimal()):
        raise InputError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    if int(index or 0) >= gpu_count():
        raise InputError(f"no device {name}: torch can use {gpu_count()} GPUs; see repro doctor")
    return torch.device("cuda", int(index or 0))


def require_backend(backend: str) -> None:
    if backend not in ("auto", "native", "reference"):
        raise InputError(f"unknown back end {backend!r}: use auto, native or reference")


@functools.cache
def choose_engine(device: torch.device, backend: str = "auto") -> Engine:
    """`auto` takes the native ops, or the reference, with a warning, if they cannot be built."""
    require_backend(backend)
    if device.type == "cuda":
        _require_supported(device)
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
        refuse_if_wrong(checked_products(device), device)
    except RuntimeError as error:
        built = Path(str(native.extension().__file__)).parent
        raise ReproError(
            f"the native kernels do not run on {device}: {error}. Delete {built} to rebuild them."
        ) from error
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0):
        _try_wide_cells(device)
    return Engine(device, "native")


def checked_products(device: torch.device) -> list[str]:
    """What still disagrees, after giving up tensor cores if that helps."""
    found = selfcheck.disagreements(device)
    if not found or not native.extension().use_tensor_cores(False):
        return found
    if left := selfcheck.disagreements(device):
        native.extension().use_tensor_cores(True)
    else:
        log.warning(_FALLBACK, "tensor cores", device, ", ".join(found))
    return left


def _try_wide_cells(device: torch.device) -> None:
    wide.thresholds[device] = 0
    try:
        with exact_products():
            differing = selfcheck.disagreements(device)
    except (RuntimeError, TypeError) as error:
        differing = [str(error).splitlines()[0]]
    wide.thresholds[device] = wide.WIDEST_IN_A_BLOCK
    if differing:
        del wide.thresholds[device]
        log.warning(_FALLBACK, "cuBLAS", device, ", ".join(differing))


def _require_supported(device: torch.device) -> None:
    major, minor = torch.cuda.get_device_capability(device)
    built = [
        int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    ]
    if built and 10 * major + minor < min(built):
        raise InputError(
            f"{device} is sm_{major}{minor}, and this torch needs sm_{min(built)} or newer; "
            "install a torch for an older CUDA, or give --device cpu"
        )


def refuse_if_wrong(disagreements: list[str], device: torch.device) -> None:
    if disagreements:
        raise ReproError(
            f"refusing the native kernels: on {device} they disagree with the reference in "
            f"{', '.join(disagreements)}. --backend reference avoids them."
        )
