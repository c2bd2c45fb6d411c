"""A running baseline for each input, with which a thousand inputs are learned far sooner."""

import math

import torch
from torch import Tensor

from repro.agents import Part
from repro.ops.tally import add_at


class InputBaseline(Part):
    """It depends only on the input and on earlier batches, so it biases no gradient."""

    costs: Tensor

    def __init__(self, inputs: int, batch: int, rate: float) -> None:
        super().__init__()
        self.register_buffer("costs", torch.full((inputs,), math.log(inputs)))  # a blind guess's
        # An input that comes n times moves as far as n updates in turn would take it.
        times = torch.arange(batch + 1, dtype=torch.float64)
        self.shares = ((1 - (1 - rate) ** times) / times.clamp(min=1)).float()

    def forward(self, costs: Tensor, inputs: Tensor) -> Tensor:
        """[runs, batch] each."""
        advantage = costs - self.costs.gather(1, inputs)
        if self.training:
            times = torch.zeros_like(self.costs).scatter_add(1, inputs, torch.ones_like(costs))
            shares = self.shares[times.gather(1, inputs).long()]
            add_at(self.costs, 1, inputs, shares * advantage)
        return advantage
