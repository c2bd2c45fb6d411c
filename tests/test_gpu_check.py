import json
import os
import sys

from tools import gpu_check, gpu_stages

STAGE = """
import sys, time
print("at", sys.argv[1], flush=True)
time.sleep(60 * (sys.argv[1] == "hangs"))
sys.exit(sys.argv[1] == "fails")
"""


def test_a_stage_that_fails_or_hangs_stops_no_other_and_keeps_its_output(tmp_path):
    stages = {"hangs": 2, "fails": 20, "passes": 20}
    assert not gpu_check.run_stages([sys.executable, "-c", STAGE], stages, tmp_path, os.environ)
    results = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    assert [(own["status"], own["output"]) for own in results] == [
        ("timed out", "at hangs\n"),
        ("failed", "at fails\n"),
        ("passed", "at passes\n"),
    ]


def test_every_stage_exists_and_all_fit_in_nine_minutes():
    assert all(callable(getattr(gpu_stages, name)) for name in gpu_check.STAGES)
    assert sum(gpu_check.STAGES.values()) < 9 * 60
