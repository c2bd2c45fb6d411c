"""Where bundled files and caches live."""

import os
from pathlib import Path

from repro.errors import InputError

CACHE_REMEDY = "; set REPRO_CACHE"

_PACKAGE = Path(__file__).resolve().parent


def bundled(name: str) -> Path:
    """A folder that a wheel carries inside the package, and a checkout beside it."""
    in_wheel = _PACKAGE / "bundled" / name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / name


def cache(name: str) -> Path:
    """A folder for what can be made again: built kernels and rendered pictures."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "repro"
    folder = Path(os.environ.get("REPRO_CACHE") or base).absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {folder}: {error.strerror}{CACHE_REMEDY}") from error
    return folder
