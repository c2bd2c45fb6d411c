import os
import subprocess
import sys
from pathlib import Path

from tests.ops import emulation


def test_the_cuda_kernels_pass_the_ops_tests_when_emulated_on_the_cpu():
    """This checks their indexing, barriers and maths. Only a GPU can check the rest."""
    files = [Path(__file__).with_name(f"test_{op}.py") for op in ("speak", "listen", "draws")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files],
        env=os.environ | {emulation.SWITCH: "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
