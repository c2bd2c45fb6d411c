import subprocess
import sys

FAULTS_ON_REUSE = """
import resource, sys, threading
from repro.study.allocator import keep_freed_memory

def use_again():
    b"x" * 2**27
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    b"x" * 2**27
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

if sys.argv[1] == "kept":
    keep_freed_memory()
threading.Thread(target=use_again).start()
"""


def test_a_worker_thread_reuses_a_large_block_without_faulting_it_in_again():
    usual, kept = (
        int(subprocess.check_output([sys.executable, "-c", FAULTS_ON_REUSE, how]))
        for how in ("usual", "kept")
    )
    assert kept < 8 < usual
