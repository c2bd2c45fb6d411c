"""The CUDA kernels' source on the CPU. It checks their indexing, barriers and maths."""

import json
import os
import subprocess
import sys

import pytest

from tests.ops import emulation
from tests.ops.problems import KERNEL_TESTS

START = """
import json, logging, torch
from repro.ops import backend, build, native, selfcheck, tapes, wide
from tests.ops import emulation
build.units, tapes.allocate, cpu = emulation.units, emulation.poisoned, torch.device("cpu")
"""


def emulated(*arguments, threads, **more):
    environment = os.environ | {emulation.SWITCH: "1", "EMULATED_THREADS": str(threads), **more}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def test_the_ops_tests_pass():
    emulated("-m", "pytest", "-q", "-p", "no:cacheprovider", *KERNEL_TESTS, threads=64)


def test_the_self_check_passes_at_each_size_of_team_and_in_plain_arithmetic():
    code = """
import os
for threads, tensor_cores in (32, True), (96, False), (192, True):
    os.environ["EMULATED_THREADS"] = str(threads)
    native.extension().use_tensor_cores(tensor_cores)
    assert selfcheck.disagreements(cpu) == []
"""
    emulated("-c", START + code, threads=32)


def test_a_wrong_fragment_layout_is_noticed_and_the_plain_product_takes_over():
    code = """
assert "send" in selfcheck.disagreements(cpu)
assert backend.checked_products(cpu) == []
assert not native.extension().use_tensor_cores(False)
"""
    done = emulated("-c", START + code, threads=32, EMULATED_WRONG_LAYOUT="1")
    assert "Not using tensor cores" in done.stderr


@pytest.fixture(scope="module")
def launches():
    done = emulated("-m", "tests.ops.launches", threads=32)
    return json.loads(done.stdout)


@pytest.mark.parametrize(("step", "most"), [("compact", 100), ("lazimpa", 430)])
def test_a_steps_launches_are_few_whatever_the_cohort(launches, step, most):
    assert 20 < launches[step][0] == launches[step][1] <= most
