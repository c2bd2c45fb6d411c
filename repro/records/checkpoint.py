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

FORMAT = "2"
_READABLE = "1", FORMAT  # repro/study/format1.py renames the arrays of the first


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], step: int) -> None:
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"format": FORMAT, "step": str(step), "crc32": _checksum(dense, str(step))}
    with atomic_write(path) as file:
        file.write(save(dense, metadata))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with _opened(path) as file:
        arrays, metadata = (
            {name: file.get_tensor(name) for name in file.offset_keys()},
            file.metadata(),
        )
        if _checksum(arrays, metadata["step"]) != metadata["crc32"]:
            raise ValueError("its checksum is wrong")
    return arrays


def saved_step(path: Path) -> int:
    """How far the file's training had come, or 0 if there is no file."""
    try:
        with _opened(path) as file:
            return int(file.metadata()["step"])
    except FileNotFoundError:
        return 0


def format_of(path: Path) -> str:
    with _opened(path) as file:
        return str(file.metadata()["format"])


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
            if version not in _READABLE:
                raise ReproError(f"{path} has format {version}, not {FORMAT}; upgrade repro")
            yield file
    except (SafetensorError, KeyError, ValueError) as error:
        raise ReproError(f"{path} is damaged ({error}); delete it to redo its training") from error
