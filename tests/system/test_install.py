"""A wheel and a git URL each train half of the quick profile, outside the checkout.

The git URL installs the last commit, not the working tree.
"""

import os
import sys

import pandas as pd

from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.system.shell import ROOT, run


def test_installed_copies_run_the_quick_profile(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, repro = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/repro"

    for shard, source in enumerate([*tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"], start=1):
        run(pip, "install", "--constraint", ROOT / "constraints.txt", source, cwd=tmp_path)
        environment = os.environ | {"REPRO_CACHE": str(tmp_path / f"cache-{shard}")}
        half = "all", "--profile", "quick", "--shard", f"{shard}/2", "--out", f"half-{shard}"
        assert "with native ops" in run(repro, *half, cwd=tmp_path, env=environment)
        if shard == 1:
            run(pip, "uninstall", "--yes", "repro")

    run(repro, "report", "half-1", "half-2", "--out", "whole", cwd=tmp_path)
    for study in map(load_study, shipped_studies("quick")):
        found = pd.read_csv(tmp_path / "whole" / study.name / "runs.csv", dtype={"id": str})
        assert sorted(found["id"]) == sorted(run.id for run in study.runs)
    assert len(pd.read_csv(tmp_path / "whole/signaling/comparison.csv")) == 126
