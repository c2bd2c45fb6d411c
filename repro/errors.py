"""Failures that the command line prints as one message, without a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError

_NAMED_AT_MOST = 20


class ReproError(Exception):
    exit_status = 1


class InputError(ReproError):
    """A command, config or file that the user can correct."""

    exit_status = 2


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Begins any complaint about input with where that came from."""
    try:
        yield
    except InputError as error:
        if source == "":
            raise
        raise InputError(f"{source}: {error}") from error


def some_of(items: Sequence[str]) -> str:
    more = len(items) - _NAMED_AT_MOST
    return "; ".join(items[:_NAMED_AT_MOST]) + (f"; and {more} more" if more > 0 else "")


def explain(error: ValidationError) -> str:
    """Name each refused key, and why."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            reason = "unknown key"
        elif key and problem["type"] != "missing":
            reason += f" (got {problem['input']!r:.80})"
        problems.append(f"{key}: {reason}" if key else reason)
    return "; ".join(problems)
