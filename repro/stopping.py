"""Lets a long computation in a worker's thread see that its command has been stopped."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_signal: ContextVar[threading.Event | None] = ContextVar("signal", default=None)


class Stopped(Exception):
    """The stop signal was seen. The trainer saves its checkpoints before it lets this through."""


@contextmanager
def stoppable(signal: threading.Event) -> Iterator[None]:
    token = _signal.set(signal)
    try:
        yield
    finally:
        _signal.reset(token)


def heed_stop() -> None:
    """Call it in a loop whose work can be done again."""
    if (signal := _signal.get()) is not None and signal.is_set():
        raise Stopped
