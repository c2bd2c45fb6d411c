"""A study's pictures, ray-cast or the user's, cached on disk at the study's resolution."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor

from repro import locations
from repro.data.collection import Collection, read_collection
from repro.data.images import read_image
from repro.data.raycast import render
from repro.data.scenes import ATTRIBUTES, draw_scenes, meanings_of
from repro.data.world import World
from repro.errors import InputError, ReproError, some_of
from repro.files import atomic_write, locked
from repro.ops.backend import one_thread

log = logging.getLogger(__name__)

SCENE_SEED = 0
MAX_BYTES = 16_000_000_000  # of all pictures, at the study's resolution

# Raise it when a change alters any picture. It is in runs' ids, and in the cache's file names.
VERSION = 1

_collections: dict[str, Collection] = {}


@dataclass(frozen=True)
class Rendered:
    per_category: int
    values: int = 2

    @property
    def name(self) -> str:
        return f"{self.values}-values-{self.per_category}-each"

    @property
    def world(self) -> World:
        attributes = {name: list(words[: self.values]) for name, words in ATTRIBUTES.items()}
        meanings = meanings_of(self.values)
        return World(attributes, meanings, [self.per_category] * len(meanings))

    def make(self, resolution: int) -> np.ndarray:
        # Always the same way: devices round differently, and the cache serves them all.
        with one_thread():
            return render(
                draw_scenes(self.per_category, SCENE_SEED, self.values), resolution
            ).numpy()


@dataclass(frozen=True)
class Collected:
    """Named by their content, so that changed pictures make other runs, and moved ones do not."""

    name: str
    path: Path = field(compare=False)

    @classmethod
    def read(cls, path: Path) -> "Collected":
        collection = read_collection(path)
        _collections[collection.digest] = collection
        return cls(collection.digest, path)

    @property
    def world(self) -> World:
        return self._collection().world

    def make(self, resolution: int) -> np.ndarray:
        files, unreadable = self._collection().files, []
        pictures = np.empty((len(files), resolution, resolution, 3), dtype=np.uint8)

        def read(index: int) -> None:
            try:
                pictures[index] = read_image(files[index], resolution)
            except InputError as error:
                unreadable.append(str(error))

        with ThreadPoolExecutor() as pool:
            list(pool.map(read, range(len(files))))
        if unreadable:
            raise InputError(some_of(sorted(unreadable)))
        return pictures

    def _collection(self) -> Collection:
        if self.name not in _collections and Collected.read(self.path) != self:
            raise InputError(f"the pictures in {self.path} have changed since the study began")
        return _collections[self.name]


Source = Rendered | Collected


def bytes_of(source: Source, resolution: int) -> int:
    """Refuses too many."""
    count = sum(source.world.sizes)
    if (size := count * 3 * resolution**2) > MAX_BYTES:
        raise InputError(
            f"{count:,} pictures at {resolution} px take {size / 1e9:.0f} GB, "
            f"and the limit is {MAX_BYTES / 1e9:g} GB"
        )
    return size


def cached_pictures(source: Source, resolution: int) -> Path:
    count = sum(source.world.sizes)
    # Under their bare name, version 0.1 kept users' pictures that it had read as black.
    name = f"own-{source.name}" if isinstance(source, Collected) else source.name
    path = locations.cache("pictures") / f"v{VERSION}-{name}-at-{resolution}px.npz"
    if not path.exists():
        with locked(path.with_suffix(".lock"), locations.CACHE_REMEDY):
            if not path.exists():
                log.info("Preparing %d pictures at %d px, once.", count, resolution)
                pictures = source.make(resolution)
                with atomic_write(path) as file:
                    np.savez(file, pictures=pictures)  # a zip file, so it has a checksum
    return path


def load_pictures(source: Source, resolution: int, device: torch.device) -> Tensor:
    """[pictures, resolution, resolution, 3] bytes, in order of category."""
    path, shape = cached_pictures(source, resolution), (resolution, resolution, 3)
    try:
        with path.open("rb") as file:
            stored = np.load(file)["pictures"].reshape(sum(source.world.sizes), *shape)
    except (ValueError, EOFError, KeyError, BadZipFile) as error:
        raise ReproError(f"{path} is damaged; delete it, and it will be made again") from error
    return torch.from_numpy(stored).to(device)
