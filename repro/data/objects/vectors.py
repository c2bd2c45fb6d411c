"""Objects from an array of feature vectors. Loading runs no code."""

import logging
import pickle
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from repro.data.objects.objects import Objects, Schema, numbered, require_count
from repro.errors import InputError, some_of
from repro.labels import as_whole, part_of_split, take_split, unified

log = logging.getLogger(__name__)

SUFFIXES = ".npy", ".npz", ".pt", ".pth", ".safetensors"

_MAX_WIDTH = 65_536
_FEATURE_NAMES = "features", "x", "data", "vectors", "embeddings"
_CLASS_NAMES = "labels", "label", "class", "classes", "y", "target", "targets"
_UNREADABLE = pickle.UnpicklingError, SafetensorError, BadZipFile
_UNREADABLE_TOO = ValueError, RuntimeError, EOFError, OSError, KeyError, IndexError


def read_vectors(path: Path) -> Objects:
    try:
        arrays = _arrays(path)
    except (*_UNREADABLE, *_UNREADABLE_TOO) as error:
        raise InputError(
            f"it is damaged, or is no {path.suffix} file of plain arrays or tensors; other "
            "objects, such as a data set or labels with dtype=object, are never loaded"
        ) from error
    listing = some_of([f"{name} {list(array.shape)}" for name, array in arrays.items()])
    if any(part_of_split(name) or "split" in name for name in arrays.keys() - {"split"}):
        raise InputError(
            f'join its parts as "features", with an array "split" of train and test: {listing}'
        )
    wide = [name for name, array in arrays.items() if array.ndim > 1 and name not in _CLASS_NAMES]
    named = [name for name in wide if name in _FEATURE_NAMES] or wide
    if len(named) != 1:
        raise InputError(f'it needs one array of [rows, width], or one named "features": {listing}')
    features = arrays.pop(named[0])
    require_count(len(features))
    if features.dtype.kind not in "fiub" or not 1 <= features[0].size <= _MAX_WIDTH:
        raise InputError(f"a vector must be 1 to {_MAX_WIDTH:,} real numbers: {listing}")

    def column(names: Collection[str]) -> np.ndarray | None:
        found = [name for name in arrays if name in names]
        if len(found) > 1:
            raise InputError(f"it has both {' and '.join(found)}; keep one")
        if found and arrays[found[0]].shape not in [(len(features),), (len(features), 1)]:
            raise InputError(f"{found[0]} must have one value for each vector: {listing}")
        return arrays.pop(found[0]).ravel() if found else None

    labels, split = column([*_CLASS_NAMES, "arr_1"]), column(["split"])
    frequencies, names = column(["frequency", "frequencies"]), column(["names"])
    if arrays:
        log.warning("%s: left out, as no part of an object: %s", path, some_of(list(arrays)))
    if frequencies is not None and frequencies.dtype.kind not in "fiu":
        raise InputError("its frequencies must be numbers")
    class_names, classes = ([], None) if labels is None else numbered(_words("labels", labels))
    is_held_out = None if split is None else take_split({"split": _words("split", split)})
    return Objects(
        Schema(classes=class_names),
        np.empty((len(features), 0), np.int64),
        features.reshape(len(features), -1),
        classes,
        None if frequencies is None else frequencies.astype(float),
        None if is_held_out is None else np.array(is_held_out),
        None if names is None else names.astype(str),
    )


def _words(name: str, values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise InputError(f"row {np.isnan(values).argmax() + 1} of {name} is missing")
    return unified(name, [*map(as_whole, values.astype(str).tolist())])


def _arrays(path: Path) -> dict[str, np.ndarray]:
    """By lower-case name. Those that have none are named as in an .npz file."""
    saved: Any
    if path.suffix.lower() in (".npy", ".npz"):
        saved = np.load(path, mmap_mode="r")
    elif path.suffix.lower() == ".safetensors":
        saved = load_file(path)
    else:
        with warnings.catch_warnings(action="ignore"):  # of the pickle's protocol
            saved = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(saved, Mapping):
        is_several = isinstance(saved, list | tuple) and len(saved) <= 2
        saved = {f"arr_{n}": own for n, own in enumerate(saved if is_several else [saved])}
    return {str(name).lower(): _as_array(own) for name, own in saved.items()}


def _as_array(value: Any) -> np.ndarray:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    return (value.float() if value.dtype == torch.bfloat16 else value).to_dense().numpy(force=True)
