"""The real vpython, against the ray-caster."""

import numpy as np
import pytest
import torch
from PIL import Image

from repro import extras
from repro.data import with_vpython
from repro.data.collection import read_collection
from repro.data.export import export, study_scenes
from repro.data.raycast import render
from repro.data.scenes import draw_scenes
from repro.data.with_vpython import export_with_vpython, find_browser
from repro.errors import ReproError
from tests.conftest import CPU

pytestmark = pytest.mark.skipif(
    not (extras.is_installed("vpython") and find_browser()), reason="needs vpython and Chromium"
)


def test_both_renderers_draw_fresh_scenes_alike(tmp_path):
    scenes = draw_scenes(1, seed=77, values=3).select(torch.arange(0, 243, 11))
    names = [f"{index}.png" for index in range(23)]
    export_with_vpython(names, scenes, tmp_path)
    real = np.stack([Image.open(tmp_path / name) for name in names]).astype(float)
    errors = np.abs(real - render(scenes).numpy()).mean((1, 2, 3))
    assert set(scenes.shape.tolist()) == {0, 1, 2}
    assert errors.mean() <= 0.1
    assert errors.max() <= 0.3


def test_it_carries_on_skips_only_what_is_right_and_fills_a_studys_folder(tmp_path, monkeypatch):
    names, scenes = study_scenes(5)
    export_with_vpython(names[:8], scenes.select(torch.arange(8)), tmp_path)
    export(names[:1], scenes, tmp_path, CPU)  # the other renderer's
    before = {path.name: path.stat().st_ino for path in tmp_path.iterdir()}

    ten = names[:10], scenes.select(torch.arange(10)), tmp_path
    export_with_vpython(*ten)
    redrawn = [name for name in names[:10] if (tmp_path / name).stat().st_ino != before.get(name)]
    assert redrawn == [names[0], *names[8:10]]
    monkeypatch.setattr(with_vpython, "_studio", None)
    export_with_vpython(*ten)
    assert read_collection(tmp_path).world[::2] == ({"size": ["big", "small"]}, [5, 5])


def test_a_dead_vpython_is_named(tmp_path, monkeypatch):
    stages, wait_for = [], with_vpython._wait_for

    def remembered(port, stage):
        stages.append(stage)
        wait_for(port, stage)

    def killed(path):
        stages[0].kill()
        stages[0].wait()
        return path.open("wb")

    monkeypatch.setattr(with_vpython, "_wait_for", remembered)
    monkeypatch.setattr(with_vpython, "atomic_write", killed)
    with pytest.raises(ReproError, match=r"vpython stopped .* the same command carries on"):
        export_with_vpython(*study_scenes(1), tmp_path)
