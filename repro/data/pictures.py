"""The rendered data set, cached on disk by its settings."""

import logging
from zipfile import BadZipFile

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from repro import locations
from repro.data.raycast import render
from repro.data.scenes import MEANINGS, draw_scenes
from repro.errors import ReproError
from repro.files import atomic_write
from repro.ops.backend import one_thread

log = logging.getLogger(__name__)

SCENE_SEED = 0

# Part of the cache's file names: raise it when a change alters any picture.
_VERSION = 1


def load_pictures(per_category: int, resolution: int, device: torch.device) -> Tensor:
    """[categories x per_category, resolution, resolution, 3] bytes, in order of category."""
    path = locations.cache("pictures") / f"v{_VERSION}-{per_category}-at-{resolution}px.npz"
    count = len(MEANINGS) * per_category
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                log.info("Rendering %d pictures at %d px, once.", count, resolution)
                # Always the same way: devices round differently, and the cache serves them all.
                with one_thread():
                    pictures = render(draw_scenes(per_category, SCENE_SEED), resolution)
                with atomic_write(path) as file:
                    np.savez(file, pictures=pictures.numpy())  # a zip file, so it has a checksum
    try:
        with path.open("rb") as file:
            stored = np.load(file)["pictures"].reshape(count, resolution, resolution, 3)
    except (ValueError, EOFError, KeyError, BadZipFile) as error:
        raise ReproError(f"{path} is damaged; delete it to render it again") from error
    return torch.from_numpy(stored).to(device)
