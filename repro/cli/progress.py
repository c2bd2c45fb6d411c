"""Progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from repro.study.local import Progress

_LINE_SECONDS = 30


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
def showing_progress(study: str, runs: int) -> Iterator[Callable[[Progress], None]]:
    def describe(progress: Progress) -> str:
        left = "done" if progress.runs_done == runs else f"{duration(progress.seconds_left)} left"
        return f"{study}: {progress.runs_done}/{runs} runs, {progress.share_done:.0%}, {left}"

    if sys.stderr.isatty():
        columns = rich.progress.BarColumn(), "{task.description}"
        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(study, total=1)
            yield lambda p: bar.update(task, completed=p.share_done, description=describe(p))
        return

    printed_at = time.monotonic()

    def print_line(progress: Progress) -> None:
        nonlocal printed_at
        if progress.runs_done == runs or time.monotonic() - printed_at > _LINE_SECONDS:
            print(describe(progress), file=sys.stderr, flush=True)
            printed_at = time.monotonic()

    yield print_line
