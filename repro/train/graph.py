"""Replays a training step as a CUDA graph."""

import functools
import gc
import logging
import warnings
from collections.abc import Callable

import torch
from torch import nn

from repro.ops.backend import is_out_of_memory
from repro.train.python_state import PythonState

log = logging.getLogger(__name__)

_WARM_UP_STEPS = 3


class Replayed:
    """Calls `step`; on CUDA, after a few real calls have warmed it up, replays its graph.

    The step must keep all its state, the step counter too, in tensors that it updates in place.
    One that changes `owner` otherwise, or waits for the device, is never captured.
    """

    def __init__(
        self, step: Callable[[], object], device: torch.device, owner: nn.Module | None = None
    ) -> None:
        self._step, self._device, self._owner = step, device, owner
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._calls = 0

    def __call__(self) -> None:
        if self._graph is not None:
            self._graph.replay()
        elif self._stream is None:
            self._step()
        elif self._calls < _WARM_UP_STEPS:
            self._warm_up(self._stream)
        else:
            self._capture()
        self._calls += 1

    def forget(self) -> None:
        """Call it after other code has run, which may have changed what the step would do."""
        self._graph = None

    def _warm_up(self, stream: torch.cuda.Stream) -> None:
        """Libraries set themselves up for each stream, so this is the one that captures."""
        is_first = self._calls == 0  # which may make what the others use
        before = PythonState(self._owner) if self._owner is not None else None
        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):
            has_waited = _waits(self._step)
        torch.cuda.current_stream(self._device).wait_stream(stream)
        if not is_first and has_waited:
            self._give_up("it passes a value between the GPU and the host")
        elif not is_first and before and before.has_changed():
            self._give_up("it changes a Python attribute")

    def _capture(self) -> None:
        gc.collect()  # an old graph that was freed during the capture would abort it
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._device)
        try:
            # A capture that fails does not put the stream back.
            with torch.cuda.stream(usual), torch.cuda.graph(graph, stream=self._stream):
                self._step()
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            self._give_up(str(error.__context__ or error).partition("\n")[0])
            self._step()
        else:
            self._graph = graph
            graph.replay()  # capturing runs nothing

    def _give_up(self, why: str) -> None:
        self._stream = None
        _say_once("A" if self._owner is None else f"{type(self._owner).__name__}'s", why)


@functools.cache
def _say_once(whose: str, why: str) -> None:
    log.warning("%s step runs without a CUDA graph, and so more slowly: %s.", whose, why)


def _waits(step: Callable[[], object]) -> bool:
    """Takes the step. Finding this out by a capture that fails can spoil torch's generator."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return any("called a synchronizing" in str(own.message) for own in caught)
