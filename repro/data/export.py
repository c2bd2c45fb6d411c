"""Renders scenes into a folder of PNG files."""

from pathlib import Path

import torch
from PIL import Image

from repro.data.pictures import SCENE_SEED
from repro.data.raycast import render
from repro.data.scenes import ATTRIBUTES, Scenes, draw_scenes, meanings_of
from repro.files import atomic_write

_SCENES_AT_ONCE = 1000


def study_scenes(per_category: int, values: int = 2) -> tuple[list[str], Scenes]:
    """The study's own scenes, under the authors' names: `12_cube_red_up_left_big.png`."""
    labels = [
        "_".join(words[i] for words, i in zip(ATTRIBUTES.values(), meaning, strict=True))
        for meaning in meanings_of(values)
    ]
    # A scene keeps its name whatever `per_category` is, so a larger set replaces a trial's files.
    names = [
        f"{turn * len(labels) + category}_{label}.png"
        for category, label in enumerate(labels)
        for turn in range(per_category)
    ]
    return names, draw_scenes(per_category, SCENE_SEED, values)


def export(names: list[str], scenes: Scenes, folder: Path, device: torch.device) -> None:
    for index in torch.arange(len(names)).split(_SCENES_AT_ONCE):
        pictures = render(scenes.select(index).to(device)).cpu().numpy()
        for i, picture in zip(index.tolist(), pictures, strict=True):
            with atomic_write(folder / names[i]) as file:
                Image.fromarray(picture).save(file, format="png")
