"""The CPU kernels and their bindings, under AddressSanitizer and UBSan."""

import os
import sys

from tests.ops.problems import KERNEL_TESTS
from tests.system.shell import ROOT, run

OVERRUN = """
from repro.ops.receive import states
from tests.ops.problems import Problem, Sizes
p = Problem(Sizes(1, 1, 1, 100, 9))
flat, spec = p.receiver("native")
flat.untyped_storage().resize_(1000)
states(flat, p.symbols, p.lengths, spec)
"""


def test_the_ops_pass_and_a_real_overrun_would_not(tmp_path):
    # The C++ library must be loaded with the sanitizer, which wraps its exceptions.
    libraries = [
        run("g++", f"-print-file-name={n}").strip() for n in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "CXX": "g++ -fsanitize=address,undefined -fno-sanitize-recover=all",
        "REPRO_CACHE": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "",
    }
    run(sys.executable, "-c", "from repro.ops.build import *; build(units())", env=environment)
    environment |= {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0"}
    run(sys.executable, "-m", "pytest", "-q", "--capture=sys", *KERNEL_TESTS, env=environment)
    assert "AddressSanitizer" in run(
        sys.executable, "-c", OVERRUN, env=environment, status=1, cwd=ROOT
    )
