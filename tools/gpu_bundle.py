"""Packs the last commit and wheels for an offline node: `python -m tools.gpu_bundle FILE`."""

import subprocess
import sys
import tempfile
from pathlib import Path

# What a node that has torch, SciPy, scikit-learn, pandas and matplotlib may lack, or have too old.
WHEELS = [
    *("charset-normalizer", "filelock", "hypothesis", "ninja", "pybind11", "pydantic", "pytest"),
    *("rapidfuzz", "rich", "safetensors", "typer"),
]
PLATFORMS = "manylinux_2_28_x86_64", "manylinux2014_x86_64"


def main(bundle: str, python: str = "3.12") -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = sys.executable, "-m", "pip", "download", "--quiet", "--constraint", "constraints.txt"
        node = f"--python-version={python}", *(f"--platform={name}" for name in PLATFORMS)
        subprocess.run([*pip, *node, "--only-binary=:all:", "--dest", folder, *WHEELS], check=True)
        wheels = [f"--add-file={wheel}" for wheel in sorted(Path(folder).iterdir())]
        archive = "git", "archive", "--prefix=repro/wheels/", *wheels, "--prefix=repro/"
        subprocess.run([*archive, "--output", bundle, "HEAD"], check=True)
    print(f"{bundle} has {Path(bundle).stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
