"""What this machine has, and the remedy for what it lacks."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch

from repro import __version__, extras, locations
from repro.errors import InputError, ReproError
from repro.ops import build
from repro.ops.backend import choose_engine, gpu_count
from repro.study.cohorts import core_count
from repro.study.memory import memory_bytes

Check = Callable[[], str]


def examine() -> None:
    """A gap costs speed or a feature. Kernels that give wrong results are a failure."""
    failed = False
    for name, check in _checks():
        try:
            state, finding = "ok", check()
        except InputError as gap:
            state, finding = "gap", str(gap)
        except ReproError as error:
            state, finding, failed = "FAILED", str(error), True
        print(f"{state:7}{name:16}{finding}", flush=True)
    if failed:
        raise ReproError("a self-check failed")


def _checks() -> Iterator[tuple[str, Check]]:
    versions = f"{__version__}, on Python {platform.python_version()} and torch {torch.__version__}"
    yield "repro", lambda: versions
    yield "CPU", lambda: f"{core_count()} cores, {memory_bytes() / 1e9:.0f} GB"
    yield "GPUs", _gpus
    yield "cache", _cache
    yield "C++ compiler", lambda: _version(build.find_cxx(), 0)
    yield "CUDA compiler", lambda: _version([str(build.find_nvcc())], -2)
    yield "kernels", _kernels
    for device in ["cpu", *(f"cuda:{index}" for index in range(gpu_count()))]:
        yield f"ops on {device}", partial(_self_check, torch.device(device))
    for extra in extras.EXTRAS:
        yield extra, partial(_extra, extra)


def _gpus() -> str:
    if torch.version.cuda is None:
        raise InputError("this torch has no CUDA; to use a GPU, install a CUDA build of torch")
    if not torch.cuda.is_available():
        seen = "a driver is installed" if shutil.which("nvidia-smi") else "no driver was found"
        raise InputError(
            f"torch sees none ({seen}). A GPU needs a driver for CUDA {torch.version.cuda}, and "
            "under Docker --gpus all."
        )
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return "; ".join(
        f"{c.name}, sm_{c.major}{c.minor}, {c.total_memory / 1e9:.0f} GB" for c in cards
    )


def _cache() -> str:
    folder = locations.cache("")
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {folder}; set REPRO_CACHE")
    return str(folder)


def _version(compiler: Sequence[str], line: int) -> str:
    done = subprocess.run([*compiler, "--version"], capture_output=True, text=True)
    lines = done.stdout.splitlines()
    if done.returncode != 0 or len(lines) < 2:
        raise InputError(f"{compiler[0]} does not give its version; install it again")
    return f"{compiler[0]}: {lines[line]}"


def _kernels() -> str:
    if build.prebuilt().exists():
        return f"built ahead of time for sm_{', sm_'.join(build.ALL_ARCHITECTURES)}, with PTX"
    return "compiled on first use"


def _self_check(device: torch.device) -> str:
    try:
        engine = choose_engine(device, "native")
    except build.BuildError as error:
        raise InputError(f"only the slow reference; {error}") from error
    return f"native and reference; on {engine.hardware} they agree"


def _extra(extra: str) -> str:
    extras.require(extra)
    return "installed"
