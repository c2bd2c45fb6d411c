"""One solid on a gray background, drawn from the ranges of the authors' generator."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.uniform import make_keys, purpose_of, uniform_reference

# The paper uses the first two values of each. The authors' third solid is a ring.
ATTRIBUTES = {
    "shape": ("cube", "sphere", "cylinder"),
    "color": ("blue", "red", "green"),
    "vpos": ("down", "up", "v-mid"),
    "hpos": ("left", "right", "h-mid"),
    "size": ("small", "big", "medium"),
}
CUBE, SPHERE, CYLINDER = range(3)

_DRAWS = 16


class Scenes(NamedTuple):
    shape: Tensor  # [N] CUBE, SPHERE or CYLINDER
    position: Tensor  # [N, 3]
    size: Tensor  # [N] edge or diameter; a cylinder is as long, along X
    color: Tensor  # [N, 3]
    background: Tensor  # [N] gray
    lights: Tensor  # [N, 2] grays
    axes: Tensor  # [N, 3, 3] the solid's X, Y and Z, as rows

    def select(self, index: Tensor) -> "Scenes":
        return Scenes(*(field[index] for field in self))

    def to(self, device: torch.device) -> "Scenes":
        return Scenes(*(field.to(device) for field in self))


def meanings_of(values: int) -> list[tuple[int, ...]]:
    """Each category's value of each attribute."""
    return list(itertools.product(range(values), repeat=len(ATTRIBUTES)))


def draw_scenes(per_category: int, seed: int, values: int = 2) -> Scenes:
    """Scenes in order of category. More of them for each category only adds to the fewer."""
    keys = make_keys([seed, meaning] for meaning in meanings_of(values))
    draws = uniform_reference(keys, torch.tensor(0), purpose_of("scenes"), per_category * _DRAWS)
    x, y, z, size, rgb, background, lights, up, spin = draws.view(-1, _DRAWS).split(
        [1, 1, 1, 1, 3, 1, 2, 3, 3], dim=1
    )
    meanings = torch.tensor(meanings_of(values)).repeat_interleave(per_category, dim=0)
    shape, color, vpos, hpos, bulk = meanings.split(1, dim=1)

    def place(value: Tensor, u: Tensor) -> Tensor:
        far = _between(4.5, 6, u)
        return torch.cat([-far, far, _between(-0.75, 0.75, u)], dim=1).gather(1, value)

    is_main_channel = color == torch.tensor([1, 2, 0])
    sizes = [_between(1.5, 2, size), _between(5, 6, size), _between(3, 3.75, size)]
    return Scenes(
        shape=shape[:, 0],
        position=torch.cat([place(hpos, x), place(vpos, y), _between(-0.1, 0.1, z)], dim=1),
        size=torch.cat(sizes, dim=1).gather(1, bulk)[:, 0],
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
