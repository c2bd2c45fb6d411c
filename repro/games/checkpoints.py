"""Named tensors on disk. Loading them runs no code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from repro.errors import ReproError
from repro.files import atomic_write

FORMAT = "1"


def save_tensors(path: Path, tensors: Mapping[str, Tensor], step: int) -> None:
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with atomic_write(path) as file:
        file.write(save(copies, metadata={"format": FORMAT, "step": str(step)}))


def load_into(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Fill each of `tensors` with the stored one of its name."""
    with _opened(path) as file:
        for name, tensor in tensors.items():
            stored = file.get_tensor(name)
            if stored.shape != tensor.shape:
                raise ValueError(f"{name} has the wrong shape")
            tensor.copy_(stored)


def saved_step(path: Path) -> int:
    """How far the file's training had come, or 0 if there is no file."""
    if not path.exists():
        return 0
    with _opened(path) as file:
        return int(file.metadata()["step"])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            version = (file.metadata() or {})["format"]
            if version != FORMAT:
                raise ReproError(f"{path} has format {version}, not {FORMAT}; upgrade repro")
            yield file
    except (SafetensorError, KeyError, ValueError) as error:
        raise ReproError(f"{path} is damaged ({error}); delete it to redo its training") from error
