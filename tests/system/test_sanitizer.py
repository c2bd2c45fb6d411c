"""The CPU kernels and their bindings, under AddressSanitizer and UBSan."""

import os
import sys

from tests.system.shell import ROOT, run

TESTS = [
    *(f"tests/ops/test_{op}.py" for op in ("speak", "listen", "draws")),
    "tests/games/test_fused_steps.py",
]
OVERRUN = """
import torch
from repro.ops.listen import Listener, listen
table = torch.zeros(1, 9, 400)
table.untyped_storage().resize_(1000)
listener = Listener(table, torch.zeros(1, 100, 400))
listen(torch.full((1, 1, 1), 8), torch.ones(1, 1).long(), listener, "native")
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
    run(sys.executable, "-m", "pytest", "-q", "--capture=sys", *TESTS, env=environment, cwd=ROOT)
    assert "AddressSanitizer" in run(sys.executable, "-c", OVERRUN, env=environment, status=1)
