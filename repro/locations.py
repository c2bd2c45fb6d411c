"""Where bundled files and caches live."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from repro.errors import InputError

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
        raise InputError(f"cannot make {folder}: {error.strerror}; set REPRO_CACHE") from error
    return folder


@contextmanager
def making(cached: Path) -> Iterator[None]:
    """Holds the right to write it. The operating system frees that when a process is killed."""
    lock = FileLock(cached.with_suffix(".lock"))
    try:
        cached.parent.mkdir(exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"cannot write to {cached.parent}: {error.strerror}; set REPRO_CACHE"
        ) from error
    try:
        yield
    finally:
        lock.release()
