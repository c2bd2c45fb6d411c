"""Checks and times repro on a GPU, within nine minutes: `python -m tools.gpu_check FOLDER`.

It needs torch and the usual scientific packages, and neither make nor a network. Each stage has
its own process and time limit, and adds its result to FOLDER/results.jsonl. None stops another.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
# In seconds. Time that a stage leaves unused goes to the next.
STAGES = {
    "build": 75,
    "rows": 85,
    "profile": 25,
    "tests": 115,
    "sanitizers": 50,
    "grid": 140,
    "compiled": 40,
}

_KEPT_LETTERS = 20_000


def run_stages(
    command: Sequence[str], stages: Mapping[str, float], out: Path, environment: Mapping[str, str]
) -> bool:
    """Whether all passed. Each is `command` with its name."""
    out.mkdir(parents=True, exist_ok=True)
    deadline, passed = time.monotonic(), True
    for name, seconds in stages.items():
        started, deadline = time.monotonic(), deadline + seconds
        status, said = _run([*command, name], deadline - started, environment)
        result = {"stage": name, "status": status, "seconds": round(time.monotonic() - started, 1)}
        print(f"== {json.dumps(result)}\n{said[-2000:]}", flush=True)
        with (out / "results.jsonl").open("a") as file:
            print(json.dumps(result | {"output": said[-_KEPT_LETTERS:]}), file=file)
        passed &= status == "passed"
    return passed


def _run(command: Sequence[str], seconds: float, environment: Mapping[str, str]) -> tuple[str, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            status = "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            status = "timed out"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
            process.wait()
        output.seek(0)
        return status, output.read()


def main(out: Path, *chosen: str) -> None:
    with tempfile.TemporaryDirectory() as site:
        if wheels := sorted(ROOT.glob("wheels/*.whl")):
            pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"
            subprocess.run([*pip, "--target", site, *wheels], check=False)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(ROOT), site, os.environ.get("PYTHONPATH", "")]),
            "PATH": os.pathsep.join([f"{site}/bin", os.environ["PATH"]]),
            "PYTHONUNBUFFERED": "1",
        }
        stages = dict.fromkeys(chosen, sum(STAGES.values()) / len(chosen)) if chosen else STAGES
        command = sys.executable, "-m", "tools.gpu_stages"
        sys.exit(not run_stages(command, stages, out.absolute(), environment))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= STAGES.keys():
        sys.exit(f"usage: python -m tools.gpu_check FOLDER [{' | '.join(STAGES)} ...]")
    main(Path(sys.argv[1]), *sys.argv[2:])
