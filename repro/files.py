"""Reading users' text, writing files whole or not at all, and naming them by their settings."""

import errno
import hashlib
import io
import json
import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from charset_normalizer import from_bytes
from filelock import BaseFileLock, FileLock

from repro.errors import InputError, ReproError, naming

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_STREAM_FOLDERS = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")
_NO_FLOCK = "its file system has no flock; choose another, or mount it with that option"
_CHUNK_BYTES = 1 << 20
_LONGEST_NAME = 50  # letters, which leaves room for the suffix in any encoding


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def rest_of(file: IO[bytes] | io.BufferedIOBase, max_bytes: int, start: bytes = b"") -> bytes:
    """A pipe has no size to ask for, and what was read of it, `start`, cannot be read again."""
    data = io.BytesIO()
    data.write(start)
    while chunk := file.read(_CHUNK_BYTES):
        if data.tell() + len(chunk) > max_bytes:
            raise InputError(f"it is larger than the limit of {max_bytes / 1e6:g} MB")
        data.write(chunk)
    return data.getvalue()


def read_bytes(path: Path, max_bytes: int) -> bytes:
    with reading(path) as file, naming(path):
        return rest_of(file, max_bytes)


def read_text(path: Path, max_bytes: int) -> str:
    with reading(path) as file, naming(path):
        return text_of(rest_of(file, max_bytes))


def text_of(data: bytes) -> str:
    """
    >>> text_of("café\\r\\n".encode("cp1252")), text_of("café".encode("utf-16"))
    ('café\\n', 'café')
    """
    # Invented symbols are no natural language, so how plausible the text looks must not count.
    found = from_bytes(data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    if (best := found.best()) is None or "\0" in (text := str(best)):
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return io.StringIO(text, newline=None).read()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk.

    A link is followed, and a pipe or a device is written through, as a shell would.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_stream = path.absolute().parent in _STREAM_FOLDERS  # which may lead to a file in use
        if is_stream or (path.exists() and not path.is_file()):
            whole = io.BytesIO()
            yield whole
            path.write_bytes(whole.getbuffer())
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".{target.name[:_LONGEST_NAME]}.{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ReproError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))  # a file's name may be any bytes


def lock_at(path: Path, blocking: bool = True) -> BaseFileLock:
    """Never a marker file, which a job that died on another host would leave for ever."""
    return FileLock(path, blocking=blocking, fallback_to_soft=False)


@contextmanager
def locked(path: Path, remedy: str = "") -> Iterator[None]:
    """Waits for the lock at `path`. The operating system frees it when a process is killed."""
    lock = lock_at(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        why = _NO_FLOCK if error.errno in (errno.ENOSYS, errno.ENOLCK) else error.strerror
        raise InputError(f"cannot write to {path.parent}: {why}{remedy}") from error
    try:
        yield
    finally:
        lock.release()


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"a path is wanted here, and not {given!r:.60}")
    return Path(given)


def path_from(folder: Path, written: str) -> Path:
    """As in a shell, a ~ that is nobody's home is part of the name."""
    return folder / os.path.expanduser(as_path(written))  # noqa: PTH111


def digest(value: object) -> str:
    """Sixteen hexadecimal digits that identify plain data, whatever its keys' order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
