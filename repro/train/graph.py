"""Replays a training step as a CUDA graph."""

import gc
from collections.abc import Callable

import torch
from torch import nn

from repro.train.python_state import PythonState

_WARM_UP_STEPS = 3


class Replayed:
    """Calls `step`; on CUDA, after a few real calls have warmed it up, replays its graph.

    The step must keep all its state, the step counter too, in tensors that it updates in place.
    One that changes `owner` otherwise is never captured.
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
            # Libraries set themselves up for each stream, so warm up on the one that captures.
            before = PythonState(self._owner) if self._owner is not None and self._calls else None
            self._stream.wait_stream(torch.cuda.current_stream(self._device))
            with torch.cuda.stream(self._stream):
                self._step()
            torch.cuda.current_stream(self._device).wait_stream(self._stream)
            if before and before.has_changed():
                self._stream = None
        else:
            gc.collect()  # an old graph that was freed during the capture would abort it
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream):
                self._step()
            self._graph = graph
            graph.replay()  # capturing runs nothing
        self._calls += 1

    def forget(self) -> None:
        """Call it after other code has run, which may have changed what the step would do."""
        self._graph = None
