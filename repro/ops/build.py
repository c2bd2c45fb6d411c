"""Compiles csrc/ with ninja into a cache folder named by everything that shapes the result."""

import hashlib
import logging
import os
import platform
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ninja
import pybind11
import torch

from repro import extras, locations
from repro.errors import InputError
from repro.files import atomic_write, digest, locked, write_text

log = logging.getLogger(__name__)

LIBRARY = "repro_kernels.so"

# Machine code for each generation from the T4 on, and PTX for later ones.
ALL_ARCHITECTURES = ("75", "80", "86", "89", "90", "100", "120")

_TORCH = Path(torch.__file__).parent
_COMMON_FLAGS = ("-std=c++17", "-fPIC", "-fvisibility=hidden")
_KERNEL_FLAGS = ("-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast")
_AVX2 = ("-mavx2", "-mfma")
_AVX512 = (*_AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl")
_AVX512_BF16 = (*_AVX512, "-mavx512bf16")


class BuildError(InputError):
    """The native kernels cannot be had here. The message is one line."""


@dataclass(frozen=True)
class Unit:
    name: str
    source: str  # relative to csrc/, or absolute
    flags: tuple[str, ...]

    @property
    def is_cuda(self) -> bool:
        return self.source.endswith(".cu")


def units(architectures: Sequence[str] = ()) -> list[Unit]:
    """What to compile, in link order. CUDA is included if any architecture is named.

    Where several units define one inline function the linker keeps the first, so wider
    instruction sets must come later: no shared helper may need more than its callers have.
    """
    instruction_sets: dict[str, tuple[str, ...]] = {"portable": ()}
    if platform.machine() == "x86_64":
        instruction_sets |= {"avx2": _AVX2, "avx512": _AVX512, "avx512bf16": _AVX512_BF16}
    found = [
        Unit("module", "bindings/module.cpp", ("-O1",)),
        Unit("device", "bindings/device.cpp", ("-O1", *(["-DUSE_CUDA"] if architectures else []))),
        Unit("dispatch", "cpu/dispatch.cpp", ("-O1",)),
        Unit("elementwise", "cpu/elementwise.cpp", ("-O3", "-fwrapv", "-fno-trapping-math")),
        Unit("backend", "cpu/backend.cpp", ("-O2", "-fopenmp")),
    ]
    if architectures:
        # With GNU's extras, glibc 2.42 declares an rsqrt that clashes with CUDA 13.0's.
        usual = "-O3", "--threads=0", "-U_GNU_SOURCE", "-D_DEFAULT_SOURCE"
        targets = [f"-gencode=arch=compute_{a},code=sm_{a}" for a in architectures]
        ptx = f"-gencode=arch=compute_{architectures[-1]},code=compute_{architectures[-1]}"
        found.append(Unit("cuda", "cuda/backend.cu", (*usual, *targets, ptx)))
    for name, own in instruction_sets.items():
        flags = *_KERNEL_FLAGS, *own, f"-DREPRO_ISA={name}"
        found.append(Unit(f"{name}-products", "cpu/products.cpp", flags))
        if own != _AVX512_BF16:  # only its products differ from AVX-512's
            found.append(Unit(name, "cpu/kernels.cpp", flags))
    return found


def find_cxx() -> list[str]:
    wanted = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(wanted[0]) is None:
        raise BuildError(f"no C++ compiler: {wanted[0]} was not found (install g++, or set CXX)")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise BuildError("no Python headers: Python.h was not found (install python3-dev)")
    return wanted


def find_nvcc() -> Path:
    """CUDA_HOME's, or else that of NVIDIA's wheels beside torch, or else the path's."""
    home, wheels = os.environ.get("CUDA_HOME"), map(str, _TORCH.parent.glob("nvidia/*/bin/nvcc"))
    places = [f"{home}/bin/nvcc"] if home else [*wheels, "nvcc"]
    found = next(filter(None, map(shutil.which, places)), None)
    if found is None:
        raise BuildError(
            f"no CUDA compiler: nvcc was not found ({extras.remedy('cuda')}, or set CUDA_HOME)"
        )
    return Path(found)


def library_name(parts: Sequence[Unit]) -> Path:
    sources, content = locations.bundled("csrc"), hashlib.sha256()
    for path in sorted(sources.rglob("*.*")):
        content.update(path.relative_to(sources).as_posix().encode() + path.read_bytes())
    recipe = [_COMMON_FLAGS, [(unit.source, unit.flags) for unit in parts]]
    return Path(digest([content.hexdigest(), recipe, sysconfig.get_config_var("SOABI")]), LIBRARY)


def prebuilt() -> Path:
    """Where a build for every architecture is, if these sources were built ahead of time."""
    return locations.bundled("prebuilt") / library_name(units(ALL_ARCHITECTURES))


def build(parts: Sequence[Unit]) -> Path:
    """The library made of `parts`, from the cache if it is there."""
    library = locations.cache("kernels") / library_name(parts)
    if _is_whole(library):
        return library

    recipe, folder = _ninja_file(parts, locations.bundled("csrc")), library.parent
    with locked(library.with_suffix(".lock"), locations.CACHE_REMEDY):
        if not _is_whole(library):
            log.info("Compiling the kernels, once; this takes about half a minute.")
            # A killed build's compilers may still be writing, so each attempt has its own folder.
            attempt = Path(tempfile.mkdtemp(prefix="attempt-", dir=folder))
            (attempt / "build.ninja").write_text(recipe)
            _run_ninja(attempt)
            write_text(library.with_suffix(".crc32"), _checksum(attempt / "linked.so"))
            with atomic_write(library) as file:
                file.write((attempt / "linked.so").read_bytes())
            for used in folder.glob("attempt-*"):
                shutil.rmtree(used, ignore_errors=True)
    return library


def _is_whole(library: Path) -> bool:
    """Loading a truncated one would kill the process."""
    try:
        return library.with_suffix(".crc32").read_text() == _checksum(library)
    except (OSError, ValueError):
        return False


def _checksum(path: Path) -> str:
    return str(zlib.crc32(path.read_bytes()))


def _ninja_file(parts: Sequence[Unit], sources: Path) -> str:
    with_cuda = any(unit.is_cuda for unit in parts)
    wanted, nvcc = find_cxx(), find_nvcc() if with_cuda else Path()

    headers = [pybind11.get_include(), sysconfig.get_path("include")]
    cxx = [*wanted, *_COMMON_FLAGS, *(f"-isystem{folder}" for folder in headers)]
    driver = [str(nvcc), *([f"-ccbin={wanted[0]}"] if os.environ.get("CXX") else [])]
    cuda = [*driver, "-std=c++17", "-Xcompiler=-fPIC,-fvisibility=hidden"]

    def rule(output: str, inputs: Sequence[str], command: Sequence[str]) -> str:
        line = shlex.join([*command, "-o", output]).replace("$", "$$")
        return f"build {output}: run {' '.join(inputs)}\n  line = {line}\n"

    text = "rule run\n  command = $line\n"
    for unit in parts:
        command = [*(cuda if unit.is_cuda else cxx), f"-I{sources}", *unit.flags]
        text += rule(f"{unit.name}.o", [], [*command, "-c", str(sources / unit.source)])
    objects = [f"{unit.name}.o" for unit in parts]
    # nvcc links its runtime statically, but does not look where NVIDIA's wheels put it.
    linker = [*driver, f"-L{nvcc.parent.parent / 'lib'}"] if with_cuda else wanted
    openmp = "-Xcompiler=-fopenmp" if with_cuda else "-fopenmp"
    return text + rule("linked.so", objects, [*linker, "-shared", openmp, *objects])


def _run_ninja(folder: Path) -> None:
    program = shutil.which("ninja", path=ninja.BIN_DIR or None) or "ninja"
    report = folder / "build.log"
    with (
        report.open("w") as output,
        subprocess.Popen([program], cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            process.wait()
        finally:
            process.terminate()  # on an interruption; ninja then stops its compilers
    if process.returncode != 0:
        raise BuildError(f"the kernels did not compile; the compiler's output is in {report}")
