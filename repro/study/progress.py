"""How far a study has come, in words."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

log = logging.getLogger(__name__)

LINE_SECONDS = 30


@dataclass(frozen=True)
class Progress:
    runs_done: int
    share_done: float
    seconds_left: float

    def describe(self, study: str, runs: int) -> str:
        left = "done" if self.runs_done == runs else f"{duration(self.seconds_left)} left"
        return f"{study}: {self.runs_done}/{runs} runs, {self.share_done:.0%}, {left}"


# From a study's name and its number of runs to something that shows its progress.
Display = Callable[[str, int], AbstractContextManager[Callable[[Progress], None]]]


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(600), duration(9000), duration(1e6)
    ('42 s', '10 min', '2.5 h', '12 days')
    """
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 72 * 3600 else f"{seconds / 86400:.0f} days"


@contextmanager
def logged_lines(study: str, runs: int) -> Iterator[Callable[[Progress], None]]:
    logged_at = time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal logged_at
        if progress.runs_done == runs or time.monotonic() - logged_at > LINE_SECONDS:
            log.info("%s", progress.describe(study, runs))
            logged_at = time.monotonic()

    yield show
