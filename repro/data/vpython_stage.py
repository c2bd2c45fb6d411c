"""The process in which vpython runs: it draws each scene that arrives on its standard input."""

import functools
import json
import os
import queue
import socket
import sys
import threading
from typing import Any


def keep_to_loopback() -> None:
    """vpython's two servers would otherwise listen on every interface."""
    bind = socket.socket.bind

    def bind_locally(self: socket.socket, address: Any) -> None:
        bind(self, ("127.0.0.1", address[1]) if self.family == socket.AF_INET else address)

    socket.socket.bind = bind_locally  # type: ignore[method-assign, assignment]


class Stage:
    def __init__(self, vp: Any) -> None:
        self._vp = vp
        self._canvas = vp.canvas(width=128, height=128, autoscale=False, resizable=False)
        self._solids = [kind(visible=False) for kind in (vp.box, vp.sphere, vp.cylinder)]

    def capture(self, scene: dict[str, Any]) -> None:
        vp, solid, size = self._vp, self._solids[scene["shape"]], scene["size"]
        for other in self._solids:
            other.visible = other is solid
        # In this order, since each of them changes the one before.
        solid.axis = vp.vector(*scene["axes"][0])
        solid.up = vp.vector(*scene["axes"][1])
        solid.size = vp.vector(size, size, size)
        to_end = size / 2 if isinstance(solid, vp.cylinder) else 0  # which is what places it
        solid.pos = vp.vector(*scene["position"]) - vp.vector(*scene["axes"][0]) * to_end
        solid.color = vp.vector(*scene["color"])
        self._canvas.background = vp.color.gray(scene["background"])
        for light, gray in zip(self._canvas.lights, scene["lights"], strict=True):
            light.color = vp.color.gray(gray)
        self._canvas.capture("scene")


def serve(scenes: queue.Queue[dict[str, Any]]) -> None:
    import txaio
    import vpython
    import vpython.no_notebook  # starts the servers, and waits for the browser

    # vpython drops any change made while its own thread is sending, so that thread makes them all.
    stage = functools.cache(lambda: Stage(vpython))
    loop = txaio.config.loop  # type: ignore[attr-defined, unused-ignore]
    while True:
        loop.call_soon_threadsafe(lambda scene: stage().capture(scene), scenes.get())


def read_until_the_parent_ends(scenes: queue.Queue[dict[str, Any]]) -> None:
    for line in sys.stdin:
        scenes.put(json.loads(line))
    os._exit(0)  # vpython's threads would keep the process alive


def main() -> None:
    scenes: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=read_until_the_parent_ends, args=(scenes,), daemon=True).start()
    keep_to_loopback()
    serve(scenes)


if __name__ == "__main__":
    main()
