"""What differs inside the container, whose image sets REPRO_CONTAINER_OUT."""

import logging
import os
import socket
from pathlib import Path

from repro.errors import InputError

log = logging.getLogger(__name__)

_VARIABLE = "REPRO_CONTAINER_OUT"


def default_output() -> Path:
    return Path(os.environ.get(_VARIABLE, "out"))


def require_writable(out: Path) -> None:
    existing = next(path for path in [out, *out.absolute().parents] if os.path.exists(path))  # noqa: PTH110
    if _VARIABLE in os.environ and not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(
            f"cannot write to {existing} as user {os.getuid()}. Make the folder yourself before "
            'you mount it, and add --user "$(id -u):$(id -g)" to docker run.'
        )


def say_how_to_keep(out: Path) -> None:
    if _VARIABLE in os.environ and out.stat().st_dev == Path("/").stat().st_dev:
        log.warning(
            "%s is inside the container, and goes when that is removed. To copy it out: "
            "docker cp %s:%s .",
            *(out, socket.gethostname(), out.absolute()),
        )
