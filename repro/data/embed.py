"""Feature vectors for pictures, from a pretrained model."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from repro import extras
from repro.data.images import opened, upright
from repro.data.labelling import find_any_pictures, name_of
from repro.errors import InputError, some_of
from repro.files import atomic_write

_BATCH = 32

# Shows progress through batches of files.
Tracker = Callable[[Sequence[Sequence[Path]]], Iterator[Sequence[Path]]]


def embed(
    folder: Path, out: Path, name: str, device: torch.device, track: Tracker = iter
) -> dict[str, np.ndarray]:
    """Writes, and gives, the arrays that the objects game reads."""
    extras.require("embed")
    if out.suffix.lower() != ".npz":
        raise InputError(f"--out must end in .npz, and is {out}")
    files, columns = find_any_pictures(folder)
    with ThreadPoolExecutor() as pool, atomic_write(out) as file:
        # Before the slow part, and all at once.
        if unreadable := [problem for problem in pool.map(_problem_with, files) if problem]:
            raise InputError(some_of(unreadable))
        model, transform = _load(name)
        model, found = model.to(device).to(memory_format=torch.channels_last), []
        for batch in track([files[i : i + _BATCH] for i in range(0, len(files), _BATCH)]):
            pixels = torch.stack(list(pool.map(lambda path: transform(_read(path)), batch)))
            with torch.inference_mode():
                found.append(model(pixels.to(device, memory_format=torch.channels_last)).cpu())
        names = ["/".join(name_of(Path(p)) for p in f.relative_to(folder).parts) for f in files]
        arrays: dict[str, Any] = {"features": torch.cat(found).numpy(), "names": np.array(names)}
        arrays |= {{"class": "labels"}.get(key, key): np.array(x) for key, x in columns.items()}
        np.savez(file, **arrays)
    return arrays


def _read(path: Path) -> Any:
    with opened(path) as image:
        return upright(image)


def _problem_with(path: Path) -> str:
    try:
        with opened(path) as image:
            image.draft("RGB", (1, 1))  # a JPEG is then decoded at an eighth of its size
            image.load()
    except InputError as error:
        return str(error)
    return ""


def _load(name: str) -> tuple[torch.nn.Module, Callable[[Any], torch.Tensor]]:
    import timm

    if os.path.isdir(name):  # noqa: PTH112  it may be no path at all
        source = f"local-dir:{name}"
    else:
        source = f"hf-hub:{name}" if "/" in name and ":" not in name else name
    try:
        model = timm.create_model(source, pretrained=True, num_classes=0).eval()
    except Exception as error:  # the hub's client has many kinds
        raise InputError(
            f"cannot load the model {name!r}: give a timm name, a timm model's OWNER/NAME on the "
            f"Hugging Face hub, or a folder with its config.json and weights ({error!s:.300})"
        ) from error
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))
