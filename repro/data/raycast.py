"""A batched ray-caster with vpython's camera, lights and multisampling."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from repro.data.scenes import CUBE, SPHERE, Scenes

FRAME = 128
EYE_Z = 10 * math.sqrt(3)

_FOCAL = FRAME / 2 / math.tan(math.radians(30))
_LIGHTS = ((0.22, 0.44, 0.88), (-0.88, -0.22, -0.44))
_AMBIENT, _GLOSS, _SHININESS = 0.2, 0.8, 60
_SAMPLES = ((0.375, 0.875), (0.875, 0.625), (0.125, 0.375), (0.625, 0.125))
_SPHERE_MESH = 0.9975  # vpython's sphere is a mesh just inside its radius

_WINDOW_STEP = 8
_PIXELS_AT_ONCE = {"cpu": 1 << 16, "cuda": 1 << 23}

Vector = tuple[Tensor, Tensor, Tensor]  # x, y and z, each broadcastable to [N, rows, columns]


def render(scenes: Scenes, resolution: int = FRAME) -> Tensor:
    """[N, resolution, resolution, 3] bytes: 128 px pictures, averaged down."""
    shrink, device = FRAME // resolution, scenes.size.device
    gray = (scenes.background * 255).round().byte()
    pictures = gray.view(-1, 1, 1, 1).repeat(1, resolution, resolution, 3)

    # Rays are cast only in a square window around the solid; like windows go together.
    corners, sides = _windows(scenes, max(shrink, _WINDOW_STEP))
    for side, shape in torch.stack([sides, scenes.shape], dim=1).unique(dim=0).tolist():
        alike = ((sides == side) & (scenes.shape == shape)).nonzero()[:, 0]
        for index in alike.split(_PIXELS_AT_ONCE[device.type] // side**2):
            window = _cast(scenes.select(index), corners[index], side, shape)
            window = avg_pool2d(window, shrink).round().byte().permute(0, 2, 3, 1)
            spans = corners[index, :, None] // shrink + torch.arange(side // shrink, device=device)
            pictures[index[:, None, None], spans[:, 1, :, None], spans[:, 0, None, :]] = window
    return pictures


def _windows(scenes: Scenes, step: int) -> tuple[Tensor, Tensor]:
    """Each window's first column and row [N, 2] and its side [N], all multiples of `step`."""
    cube_reach = scenes.axes.abs().sum(1)
    reach = scenes.size[:, None] / 2 * cube_reach.where(scenes.shape[:, None] != SPHERE, 1)
    low, high = scenes.position - reach, scenes.position + reach
    slopes = [box[:, :2] / (EYE_Z - z[:, 2:]) for box in (low, high) for z in (low, high)]
    edges = FRAME / 2 + _FOCAL * torch.stack(slopes) * low.new_tensor([1, -1])
    first = (edges.amin(0).clamp(0, FRAME) / step).floor().long() * step
    last = (edges.amax(0).clamp(0, FRAME) / step).ceil().long() * step
    sides = (last - first).amax(1).clamp(min=step)
    return first.minimum(FRAME - sides[:, None]), sides


def _cast(scenes: Scenes, corners: Tensor, side: int, shape: int) -> Tensor:
    """[N, 3, side, side] whole numbers. Coverage is by sample, shading at the pixel's centre."""
    pixels = corners[:, :, None] + torch.arange(side, device=corners.device)

    def rays(across: float, down: float) -> Vector:
        x = (pixels[:, 0, None, :] + across - FRAME / 2) / _FOCAL
        y = (FRAME / 2 - pixels[:, 1, :, None] - down) / _FOCAL
        return x, y, x.new_full((), -1)

    view = _unit(rays(0.5, 0.5))
    samples = [rays(*offset) for offset in _SAMPLES]
    eye = _vector(scenes.position.new_tensor([0, 0, EYE_Z]) - scenes.position)
    radius = scenes.size.view(-1, 1, 1) / 2
    if shape == CUBE:
        surfaces = _cube(eye, radius, scenes.axes, samples)
    elif shape == SPHERE:
        surfaces = _sphere(eye, radius * _SPHERE_MESH, view, samples)
    else:
        surfaces = _cylinder(eye, radius, _vector(scenes.axes[:, 0]), view, samples)

    background = scenes.background.view(-1, 1, 1, 1)
    picture = background
    for normal, hits in surfaces:
        coverage = hits[:, None] / len(_SAMPLES)
        picture = picture + coverage * (_shade(scenes, normal, view) - background)
    return (picture * 255).round()


def _sphere(
    eye: Vector, radius: Tensor, view: Vector, samples: list[Vector]
) -> list[tuple[Vector, Tensor]]:
    """The sphere's normal, and how many samples hit it. `eye` is relative to its centre."""
    clearance = _dot(eye, eye) - radius**2
    hits = torch.stack([_dot(eye, ray) ** 2 >= _dot(ray, ray) * clearance for ray in samples])
    nearest = -_dot(eye, view)
    distance = nearest - (nearest**2 - clearance).clamp(min=0).sqrt()
    x, y, z = (start + distance * step for start, step in zip(eye, view, strict=True))
    return [(_unit((x, y, z)), hits.float().sum(0))]


def _cube(
    eye: Vector, radius: Tensor, axes: Tensor, samples: list[Vector]
) -> list[tuple[Vector, Tensor]]:
    """The same for the three faces turned toward the eye, by clipping rays between slabs."""
    normals = []
    for axis in map(_vector, axes.unbind(1)):
        side = torch.where(_dot(axis, eye) < 0, -1, 1)
        normals.append((axis[0] * side, axis[1] * side, axis[2] * side))

    hits = radius.new_zeros(3, 1, 1, 1)
    for ray in samples:
        inverse = torch.stack([_dot(normal, ray) for normal in normals]).reciprocal()
        middle = -torch.stack([_dot(normal, eye) for normal in normals]) * inverse
        half_width = radius * inverse.abs()
        entry = middle - half_width
        last_entry = entry.amax(0)
        inside = last_entry <= (middle + half_width).amin(0)
        first, second = entry[0] == last_entry, entry[1] == last_entry
        hits = hits + (inside & torch.stack([first, second & ~first, ~(first | second)]))
    return list(zip(normals, hits, strict=True))


def _cylinder(
    eye: Vector, radius: Tensor, axis: Vector, view: Vector, samples: list[Vector]
) -> list[tuple[Vector, Tensor]]:
    """The same for its side and its nearer cap, by clipping an endless tube with a slab."""
    height = _dot(axis, eye)

    def through_tube(ray: Vector) -> tuple[Tensor, Tensor]:
        """Where the ray is nearest the axis, and the square of half its path inside."""
        speed = (_dot(ray, ray) - _dot(axis, ray) ** 2).clamp(min=1e-9)
        nearest = (height * _dot(axis, ray) - _dot(eye, ray)) / speed
        return nearest, nearest**2 - (_dot(eye, eye) - height**2 - radius**2) / speed

    side_hits = cap_hits = radius.new_zeros(())
    for ray in samples:
        nearest, squared = through_tube(ray)
        middle, half_width = -height / _dot(axis, ray), radius / _dot(axis, ray).abs()
        tube_entry, slab_entry = nearest - squared.sqrt(), middle - half_width
        inside = tube_entry.maximum(slab_entry) <= (nearest + squared.sqrt()).minimum(
            middle + half_width
        )
        side_hits = side_hits + (inside & (tube_entry >= slab_entry))
        cap_hits = cap_hits + (inside & (tube_entry < slab_entry))

    nearest, squared = through_tube(view)
    distance = nearest - squared.clamp(min=0).sqrt()
    along = height + distance * _dot(axis, view)
    x, y, z = (e + distance * v - along * a for e, v, a in zip(eye, view, axis, strict=True))
    cap = axis[0] * height.sign(), axis[1] * height.sign(), axis[2] * height.sign()
    return [(_unit((x + 1e-9, y, z)), side_hits), (cap, cap_hits)]


def _shade(scenes: Scenes, normal: Vector, view: Vector) -> Tensor:
    facing = _dot(view, normal)
    diffuse, highlight = facing.new_full((), _AMBIENT), facing.new_zeros(())
    directions = normalize(facing.new_tensor(_LIGHTS))
    for direction, gray in zip(directions, scenes.lights.T[..., None, None], strict=True):
        light = _vector(direction[None])
        lit = _dot(normal, light)
        diffuse = diffuse + gray * lit.clamp(min=0)
        # Below 0.5 the power is far under one gray level, and would be a slow denormal.
        reflected = (_dot(view, light) - 2 * facing * lit).clamp(min=0.5)
        highlight = highlight + _GLOSS * gray * (reflected.log() * _SHININESS).exp()
    return (scenes.color[..., None, None] * diffuse[:, None] + highlight[:, None]).clamp(0, 1)


def _vector(rows: Tensor) -> Vector:
    x, y, z = rows.T[..., None, None]
    return x, y, z


def _dot(a: Vector, b: Vector) -> Tensor:
    return a[0] * b[0] + (a[1] * b[1] + a[2] * b[2])


def _unit(v: Vector) -> Vector:
    length = _dot(v, v).sqrt()
    return v[0] / length, v[1] / length, v[2] / length
