"""Draws scenes with the real vpython, in headless Chromium."""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from PIL import Image, PngImagePlugin

from repro import extras
from repro.data.scenes import Scenes
from repro.errors import InputError, ReproError
from repro.files import atomic_write, digest

log = logging.getLogger(__name__)

_STAMP = "vpython scene"
_PATIENCE_SECONDS, _PICTURES_A_LINE = 60, 200
_PAUSE_MILLISECONDS = 110  # Chromium silently drops an eleventh download within a second
_BROWSERS = "chromium", "chromium-browser", "google-chrome"
_FLAGS = "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"

Scene = dict[str, object]


def export_with_vpython(names: list[str], scenes: Scenes, folder: Path) -> None:
    """Each file is stamped with its scene, so that the same command skips only what is right."""
    extras.require("vpython")
    rows = zip(*(field.tolist() for field in scenes), strict=True)
    wanted = {
        n: dict(zip(Scenes._fields, r, strict=True)) for n, r in zip(names, rows, strict=True)
    }
    left = {name: scene for name, scene in wanted.items() if _stamp(folder / name) != digest(scene)}
    log.info("%d of %d pictures to draw.", len(left), len(names))
    if not left:
        return
    with _studio() as draw:
        for done, (name, scene) in enumerate(left.items(), start=1):
            picture, stamp = draw(scene), PngImagePlugin.PngInfo()
            stamp.add_text(_STAMP, digest(scene))
            with atomic_write(folder / name) as file:
                picture.save(file, format="png", pnginfo=stamp)
            if done % _PICTURES_A_LINE == 0:
                log.info("%d of %d drawn", done, len(left))


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def _stamp(path: Path) -> object:
    with suppress(OSError), Image.open(path, formats=["PNG"]) as picture:
        return picture.info.get(_STAMP)
    return None


@contextmanager
def _studio() -> Iterator[Callable[[Scene], Image.Image]]:
    from playwright.sync_api import Error, sync_playwright

    if (browser := find_browser()) is None:
        raise InputError(f"--backend vpython needs one of {', '.join(_BROWSERS)} on the path")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        stage = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-P", "-Wignore", Path(__file__).with_name("vpython_stage.py")],
                cwd=stack.enter_context(tempfile.TemporaryDirectory()),  # which vpython serves
                env=os.environ | {"VPYTHON_NO_LAUNCH_BROWSER": "1", "VPYTHON_HTTP_PORT": str(port)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                bufsize=0,  # or closing the pipe to a dead stage would raise again
            )
        )
        orders = cast("IO[bytes]", stage.stdin)
        _wait_for(port, stage)
        try:
            chromium = stack.enter_context(sync_playwright()).chromium
            page = chromium.launch(executable_path=browser, args=_FLAGS).new_page()
            stack.callback(stage.kill)  # first, or it would complain of the browser's closing
            page.set_default_timeout(1000 * _PATIENCE_SECONDS)
            page.goto(f"http://127.0.0.1:{port}/")

            def draw(scene: Scene) -> Image.Image:
                page.wait_for_timeout(_PAUSE_MILLISECONDS)
                with page.expect_download() as capture:
                    orders.write(f"{json.dumps(scene)}\n".encode())
                with Image.open(capture.value.path()) as captured:
                    picture = captured.convert("RGB")
                capture.value.delete()
                return picture

            yield draw
        except (Error, BrokenPipeError) as error:
            reason = str(error).partition("\n")[0]
            raise ReproError(f"vpython stopped ({reason}); the same command carries on") from error


def _wait_for(port: int, stage: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while stage.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise ReproError("vpython did not start")
