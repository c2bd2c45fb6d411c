"""The checkpoint format: named arrays in safetensors, with checksums. Loading runs no code."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from repro.errors import ReproError
from repro.files import atomic_write

FORMAT = "1"


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], step: int) -> None:
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"format": FORMAT, "step": str(step), "crc32": _checksum(dense, str(step))}
    with atomic_write(path) as file:
        file.write(save(dense, metadata))


def read_arrays(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """All of the file's arrays. Those in `shapes` must be there, and be of that shape."""
    with _opened(path) as file:
        arrays, metadata = (
            {name: file.get_tensor(name) for name in file.offset_keys()},
            file.metadata(),
        )
        if _checksum(arrays, metadata["step"]) != metadata["crc32"]:
            raise ValueError("its checksum is wrong")
        for name, shape in shapes.items():
            if arrays[name].shape != shape:
                raise ValueError(f"{name} has the wrong shape")
    return arrays


def saved_step(path: Path) -> int:
    """How far the file's training had come, or 0 if there is no file."""
    try:
        with _opened(path) as file:
            return int(file.metadata()["step"])
    except FileNotFoundError:
        return 0


def _checksum(arrays: Mapping[str, np.ndarray], step: str) -> str:
    total = zlib.crc32(step.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].reshape(-1).data, total)
    return str(total)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            version = (file.metadata() or {})["format"]
            if version != FORMAT:
                raise ReproError(f"{path} has format {version}, not {FORMAT}; upgrade repro")
            yield file
    except (SafetensorError, KeyError, ValueError) as error:
        raise ReproError(f"{path} is damaged ({error}); delete it to redo its training") from error
