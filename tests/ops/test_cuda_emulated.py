import os
import subprocess
import sys

from tests.ops import emulation
from tests.ops.problems import KERNEL_TESTS


def test_the_cuda_kernels_pass_the_ops_tests_when_emulated_on_the_cpu():
    """This checks their indexing, barriers and maths. Only a GPU can check the rest."""
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *KERNEL_TESTS],
        env=os.environ | {emulation.SWITCH: "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
