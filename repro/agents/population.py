"""Several agents of one kind, of which one plays at a time."""

from typing import Any

import torch
from torch import Tensor

from repro.agents.draws import Draw
from repro.agents.parts import Layer, Part
from repro.errors import InputError


class Population(Part):
    """`agent` holds the weights of whichever member is seated, and only that one learns.

    So a step costs the same however many members there are.
    """

    seated: Tensor  # [runs, 1]
    ages: Tensor  # [runs, size] each member's steps of learning

    def __init__(self, agent: Part, size: int = 1) -> None:
        super().__init__()
        if not isinstance(size, int) or size < 1:
            raise InputError(f"a Population's size is a whole number from 1, not {size!r}")
        self.agent, self.size = agent, size
        self.layers = [layer for layer in agent.modules() if isinstance(layer, Layer)]
        if len(self.layers) < len(list(agent.parameters())) or list(agent.buffers()):
            raise InputError("a Population is of built-in layers, without other weights or buffers")
        for layer in self.layers if size > 1 else ():
            layer.register_buffer("members", torch.zeros(size, layer.layout.size))
        self.register_buffer("seated", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("ages", torch.zeros(size, dtype=torch.int64))

    def pick(self, draw: Draw) -> Any:
        """Seats a member at random, for each run, and gives the agent. Call it once in a step."""
        return self.seat(draw.integers(self.size, 1)) if self.size > 1 else self.agent

    def seat(self, member: int | Tensor) -> Any:
        """A number, or one for each run [runs, 1]."""
        if self.size == 1:
            return self.agent
        self.seated.copy_(member) if isinstance(member, Tensor) else self.seated.fill_(member)
        rows = self.seated[:, 0] + torch.arange(self.runs, device=self.seated.device) * self.size
        for layer in self.layers:
            # Not through `data`, so that autograd refuses a second seating within a step.
            torch.index_select(
                self.weights_of(layer).flatten(0, 1), 0, rows, out=layer.flat.detach()
            )
        return self.agent

    def renew(self, draw: Draw, member: int | None = None) -> None:
        """Fresh weights and a fresh optimiser, for one member or for all."""
        for index in range(self.size) if member is None else [member]:
            self.ages[:, index] = 0
            for layer in self.layers:
                self.weights_of(layer)[:, index] = layer.initial(draw.uniform(layer.layout.size))

    def copy_from(self, other: "Population") -> None:
        for own, theirs in zip(self.layers, other.layers, strict=True):
            self.weights_of(own).copy_(other.weights_of(theirs))

    def weights_of(self, layer: Layer) -> Tensor:
        """[runs, size, weights]"""
        return layer.get_buffer("members") if self.size > 1 else layer.flat.data.unsqueeze(1)
