"""Progress as a bar, for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import rich.console
import rich.progress

from repro.study.progress import Progress

T = TypeVar("T")


def tracked(items: Sequence[T]) -> Iterator[T]:
    return iter(rich.progress.track(items, "", console=rich.console.Console(stderr=True)))


@contextmanager
def progress_bar(study: str, runs: int) -> Iterator[Callable[[Progress], None]]:
    columns = rich.progress.BarColumn(), "{task.description}"
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(study, total=1)
        yield lambda p: bar.update(
            task, completed=p.share_done, description=p.describe(study, runs)
        )
