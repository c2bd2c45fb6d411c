"""One solid on a gray background, drawn from the ranges of the authors' generator."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.uniform import Purpose, make_keys, uniform_reference

ATTRIBUTES = {
    "shape": ("cube", "sphere"),
    "color": ("blue", "red"),
    "vpos": ("down", "up"),
    "hpos": ("left", "right"),
    "size": ("small", "big"),
}

# Each category's value of each attribute.
MEANINGS = tuple(itertools.product(*(range(len(values)) for values in ATTRIBUTES.values())))

_DRAWS = 16


class Scenes(NamedTuple):
    is_cube: Tensor  # [N]
    position: Tensor  # [N, 3]
    size: Tensor  # [N] edge or diameter
    color: Tensor  # [N, 3]
    background: Tensor  # [N] gray
    lights: Tensor  # [N, 2] grays
    axes: Tensor  # [N, 3, 3] the solid's X, Y and Z, as rows

    def select(self, index: Tensor) -> "Scenes":
        return Scenes(*(field[index] for field in self))

    def to(self, device: torch.device) -> "Scenes":
        return Scenes(*(field.to(device) for field in self))


def draw_scenes(per_category: int, seed: int) -> Scenes:
    """Scenes in order of category. More of them for each category only adds to the fewer."""
    keys = make_keys([seed, meaning] for meaning in MEANINGS)
    draws = uniform_reference(keys, torch.tensor(0), Purpose.SCENES, per_category * _DRAWS)
    x, y, z, size, rgb, background, lights, up, spin = draws.view(-1, _DRAWS).split(
        [1, 1, 1, 1, 3, 1, 2, 3, 3], dim=1
    )
    meanings = torch.tensor(MEANINGS).bool().repeat_interleave(per_category, dim=0)
    is_sphere, is_red, is_up, is_right, is_big = meanings.split(1, dim=1)

    is_main_channel = torch.cat([is_red, torch.zeros_like(is_red), ~is_red], dim=1)
    position = [
        _between(4.5, 6, x) * torch.where(is_right, 1, -1),
        _between(4.5, 6, y) * torch.where(is_up, 1, -1),
        _between(-0.1, 0.1, z),
    ]
    return Scenes(
        is_cube=~is_sphere[:, 0],
        position=torch.cat(position, dim=1),
        size=torch.where(is_big, _between(5, 6, size), _between(1.5, 2, size))[:, 0],
        color=torch.where(is_main_channel, _between(0.7, 1, rgb), _between(0, 0.3, rgb)),
        background=_between(0.3, 1, background)[:, 0],
        lights=_between(0.4, 1, lights),
        axes=_orientation(_between(-1, 1, up), spin),
    )


def _between(low: float, high: float, u: Tensor) -> Tensor:
    return low + (high - low) * u


def _orientation(up: Tensor, spin: Tensor) -> Tensor:
    """Axes with Y along `up`. A Gaussian vector's part across it is a uniform spin."""
    y = torch.nn.functional.normalize(up.double())
    gaussian = torch.special.ndtri(spin.double() + 2.0**-25)
    x = torch.nn.functional.normalize(torch.linalg.cross(y, gaussian))
    return torch.stack([x, y, torch.linalg.cross(x, y)], dim=1).float()
