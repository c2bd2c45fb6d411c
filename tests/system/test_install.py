"""A wheel and a git URL each train a user's game and half of a study, outside the checkout.

The git URL installs the last commit, not the working tree.
"""

import os
import site
import sys

import pandas as pd

from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.system.shell import ROOT, run
from tests.train.guide import write_guide

SHORT = "--set", "epochs=1", "--set", "steps_per_epoch=20"


def test_installed_copies_train_and_report(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python, repro = tmp_path / "venv/bin/python", tmp_path / "venv/bin/repro"
    # This environment's packages, which spares 6 GB. Its link to the checkout is not followed.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    here = {"cwd": tmp_path, "env": os.environ | {"REPRO_CACHE": str(tmp_path / "cache")}}
    study = write_guide(tmp_path)

    for shard, source in enumerate([*tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"], start=1):
        run(python, "-m", "pip", "install", "--no-deps", "--force-reinstall", source, **here)
        assert str(packages) in run(python, "-c", "import repro; print(repro.__file__)", **here)
        said = run(repro, "run", study, *SHORT, "--set", "seeds=1", "--out", f"own-{shard}", **here)
        assert "with native ops" in said
        half = packages / "repro/bundled/configs/zipf-quick.toml", "--shard", f"{shard}/2"
        run(repro, "run", *half, "--out", f"half-{shard}", **here)

    run(repro, "report", "half-1", "half-2", "--out", "whole", **here)
    (path,) = (path for path in shipped_studies("quick") if path.stem == "zipf-quick")
    found = pd.read_csv(tmp_path / "whole/zipf/runs.csv", dtype={"id": str})
    assert sorted(found["id"]) == sorted(own.id for own in load_study(path).runs)
    assert "LazImpa" in (tmp_path / "whole/report.html").read_text()
