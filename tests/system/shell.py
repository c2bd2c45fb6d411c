import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, status=0, **options):
    """Standard output and error together."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(list(map(str, command)), **streams, **options)
    assert done.returncode == status, done.stdout[-6000:]
    return done.stdout
