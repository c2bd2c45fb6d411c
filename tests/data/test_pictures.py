import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from repro.data import pictures, raycast
from repro.data.pictures import Rendered
from repro.data.scene_file import read_scenes
from repro.data.scenes import draw_scenes, meanings_of
from repro.data.split import draw_split
from repro.errors import InputError, ReproError
from tests.conftest import CPU, needs_gpu

VPYTHON = Path(__file__).parent / "vpython-pictures"


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_ray_caster_draws_what_vpython_drew(where):
    names, scenes = read_scenes(VPYTHON / "scenes.json")
    real = np.stack([Image.open(VPYTHON / name).convert("RGB") for name in names]).astype(float)
    ours = raycast.render(scenes.to(torch.device(where))).cpu().numpy()
    assert len(names) == 64
    assert np.abs(ours - real).mean() <= 0.1


def test_windows_cut_nothing_off(monkeypatch):
    scenes = draw_scenes(3, seed=1)
    windowed = raycast.render(scenes)
    whole = torch.zeros(96, 2, dtype=torch.int64), torch.full((96,), 128)
    monkeypatch.setattr(raycast, "_windows", lambda *_: whole)
    assert (windowed.int() - raycast.render(scenes)).abs().max() <= 1


@pytest.mark.parametrize("resolution", [8, 16, 64])
def test_small_pictures_are_averages_of_full_ones(resolution):
    scenes = draw_scenes(1, seed=2)
    full = raycast.render(scenes).float().view(32, resolution, -1, resolution, 128 // resolution, 3)
    assert (raycast.render(scenes, resolution) - full.mean((2, 4))).abs().max() <= 0.51


def test_scenes_keep_to_their_categories_ranges():
    scenes = draw_scenes(50, seed=0)
    sphere, red, up, right, big = torch.tensor(meanings_of(2)).repeat_interleave(50, 0).bool().T

    def spans(values, low, high):
        slack = (high - low) / 20
        return low <= values.min() < low + slack and high - slack < values.max() <= high

    assert torch.equal(scenes.shape, sphere.long())
    assert spans(scenes.size[big], 5, 6)
    assert spans(scenes.size[~big], 1.5, 2)
    assert spans(scenes.position[right, 0], 4.5, 6)
    assert spans(scenes.position[~up, 1], -6, -4.5)
    assert spans(scenes.color[red, 0], 0.7, 1)
    assert spans(scenes.color[~red, 2], 0.7, 1)
    assert spans(scenes.color[red, 1:], 0, 0.3)
    assert spans(scenes.background, 0.3, 1)
    assert spans(scenes.lights, 0.4, 1)
    torch.testing.assert_close(scenes.axes @ scenes.axes.mT, torch.eye(3).expand(1600, 3, 3))
    assert not torch.equal(scenes.size, draw_scenes(50, seed=1).size)


def test_pictures_are_cached_by_their_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path))
    first = pictures.load_pictures(Rendered(5), 16, CPU)
    assert pictures.load_pictures(Rendered(5), 8, CPU).shape == (160, 8, 8, 3)
    monkeypatch.setattr(pictures, "render", None)
    assert torch.equal(first, pictures.load_pictures(Rendered(5), 16, CPU))

    (stored,) = tmp_path.glob("pictures/*16px.npz")
    whole = stored.read_bytes()
    for damaged in b"", whole[:1000], whole[:1000] + bytes(9) + whole[1009:]:
        stored.write_bytes(damaged)
        with pytest.raises(ReproError, match=f"{stored.name} is damaged"):
            pictures.load_pictures(Rendered(5), 16, CPU)


def test_a_split_trains_on_four_fifths_of_one_parity():
    split = draw_split(list(range(8)), Rendered(10).world, CPU)
    parity = torch.tensor(meanings_of(2)).sum(1) % 2
    assert {int(parity[is_base].unique()) for is_base in split.is_base} == {0, 1}
    for run, is_base in enumerate(split.is_base):
        for category in range(32):
            training, evaluation = (
                set(side.members[run, category, : side.sizes[run, category]].tolist())
                for side in (split.training, split.evaluation)
            )
            assert len(training) == (8 if is_base[category] else 0)
            assert evaluation == set(range(10 * category, 10 * category + 10)) - training
    assert torch.equal(
        draw_split([5], Rendered(10).world, CPU).training.members[0], split.training.members[5]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"file": "../escape.png"}, "scene 2: file: must be a name"),
        ({"file": "000.PNG"}, "2 scenes have the file name 000.png"),
        ({"features": {"shape": "ring"}}, "features.shape"),
        ({"color": [255, 0, 0]}, "color.0"),
        ({"size": float("nan")}, "size"),
        ({"axes": [[1, 0, 0]] * 3}, "perpendicular"),
        ({"position": [0, 0, 17]}, "in front of the eye"),
    ],
)
def test_a_bad_scene_is_named(tmp_path, change, message):
    scenes = json.loads((VPYTHON / "scenes.json").read_text())[:2]
    scenes[1] |= change
    (tmp_path / "scenes.json").write_text(json.dumps(scenes))
    with pytest.raises(InputError, match=message):
        read_scenes(tmp_path / "scenes.json")
