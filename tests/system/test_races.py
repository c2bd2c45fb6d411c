"""The CUDA kernels on real threads, under ThreadSanitizer."""

import os
import shutil
import sys

import pytest

from repro import locations
from tests.ops.test_cuda_emulated import START
from tests.system.shell import ROOT, run

BUILD = """
import dataclasses, os, pathlib
from repro import locations
locations.bundled = lambda name: pathlib.Path(os.environ["SOURCES"], name)
def units(architectures=()):
    watched = "-fsanitize=thread", "-g1"
    return [
        dataclasses.replace(unit, flags=(*unit.flags, *watched)) if unit.name == "device" else unit
        for unit in emulation.units()
    ]
build.units = units
build.build(units())
"""
CHECK = """
for wide.thresholds[cpu] in 800, 0:
    assert selfcheck.disagreements(cpu) == []
"""
BARRIER = "      body(tile % down * height, tile / down * width);\n    }\n    __syncthreads();"


@pytest.mark.parametrize("lacks_a_barrier", [False, True])
def test_there_is_no_race_and_a_missing_barrier_would_be_one(tmp_path, lacks_a_barrier):
    shutil.copytree(locations.bundled("csrc"), tmp_path / "csrc")
    if lacks_a_barrier:
        team = tmp_path / "csrc/cuda/team.cuh"
        assert BARRIER in team.read_text()
        team.write_text(team.read_text().replace(BARRIER, BARRIER.removesuffix("__syncthreads();")))
    environment = os.environ | {"SOURCES": str(tmp_path), "EMULATED_THREADS": "64"}
    run(sys.executable, "-c", START + BUILD, env=environment, cwd=ROOT)
    environment["LD_PRELOAD"] = run("g++", "-print-file-name=libtsan.so").strip()
    environment |= {"TSAN_OPTIONS": "halt_on_error=1 ignore_noninstrumented_modules=1"}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # The sanitizer's shadow memory needs addresses that are not randomised.
    command = (
        "setarch",
        "-R",
        "env",
        *(f"{k}={v}" for k, v in environment.items() - os.environ.items()),
    )
    said = run(
        *command, sys.executable, "-c", START + BUILD + CHECK, cwd=ROOT, status=66 * lacks_a_barrier
    )
    assert ("data race" in said) == lacks_a_barrier
