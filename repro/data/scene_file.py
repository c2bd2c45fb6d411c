"""Reads a user's scenes from JSON."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from repro.data.raycast import EYE_Z
from repro.data.scenes import ATTRIBUTES, Scenes
from repro.errors import InputError, explain
from repro.files import read_text

MAX_FILE_BYTES = 100_000_000

Level = Annotated[float, Field(ge=0, le=1)]
Coordinate = Annotated[float, Field(ge=-1000, le=1000)]
Point = tuple[Coordinate, Coordinate, Coordinate]


class _Features(BaseModel):
    shape: Literal["cube", "sphere", "cylinder"]


class _Scene(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    file: str
    features: _Features
    position: Point
    size: float = Field(gt=0)
    color: tuple[Level, Level, Level]
    background: Level
    lights: tuple[Level, Level]
    axes: tuple[Point, Point, Point]

    @field_validator("file")
    @classmethod
    def _is_plain_name(cls, name: str) -> str:
        if not name.lower().endswith(".png") or not name.isprintable() or set(name) & set("/\\"):
            raise ValueError("must be a name that ends in .png, without a folder")
        return name

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        axes = torch.tensor(self.axes)
        if not torch.allclose(axes @ axes.T, torch.eye(3), atol=0.02):
            raise ValueError("axes must be three perpendicular unit vectors")
        reach = self.size / 2 * (1 if self.features.shape == "sphere" else math.sqrt(3))
        if self.position[2] + reach >= EYE_Z:
            raise ValueError(f"the solid must lie in front of the eye, at z = {EYE_Z:.2f}")
        return self


def read_scenes(path: Path) -> tuple[list[str], Scenes]:
    """The file names and the scenes."""
    try:
        entries = json.loads(read_text(path, MAX_FILE_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path} must hold a list of one or more scenes")

    scenes = []
    for number, entry in enumerate(entries, start=1):
        try:
            scenes.append(_Scene.model_validate(entry))
        except ValidationError as error:
            raise InputError(f"{path}, scene {number}: {explain(error)}") from error

    name, uses = Counter(scene.file.casefold() for scene in scenes).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{path}: {uses} scenes have the file name {name}")
    shapes = torch.tensor([ATTRIBUTES["shape"].index(scene.features.shape) for scene in scenes])
    others = (torch.tensor([getattr(s, field) for s in scenes]) for field in Scenes._fields[1:])
    return [scene.file for scene in scenes], Scenes(shapes, *others)
