"""The game of configs/naming.py, as it is usually written in PyTorch, for one run."""

from typing import Any

import torch
from torch import Tensor, nn

from repro.bench.usual.agents import UsualListener, UsualSpeaker


class UsualGame(nn.Module):
    def __init__(self, s: Any, objects: Tensor) -> None:
        super().__init__()
        self.settings, self.objects = s, objects
        self.to_h = nn.Linear(s.attributes * s.values, s.hidden)
        self.speaker = UsualSpeaker(s.alphabet, s.hidden, s.hidden, s.max_len)
        self.listener = UsualListener(s.alphabet, s.hidden, s.hidden)
        self.out = nn.Linear(s.hidden, s.attributes * s.values)
        self.to(objects.device)
        self.one_hots = nn.functional.one_hot(objects, s.values).flatten(1).float()
        self.baseline = torch.zeros((), device=objects.device)
        self.optimiser = torch.optim.Adam(
            self.parameters(), s.learning_rate, fused=True, capturable=objects.is_cuda
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        """The loss, and the mean cost."""
        s = self.settings
        rows = torch.randint(len(self.objects), (s.batch_size,), device=self.objects.device)
        h = self.to_h(self.one_hots[rows])
        symbols, lengths, log_prob, entropy = self.speaker(h, torch.zeros_like(h))
        logits = self.out(self.listener(symbols, lengths)).view(-1, s.values)
        each = nn.functional.cross_entropy(logits, self.objects[rows].flatten(), reduction="none")
        cost = each.view(s.batch_size, -1).mean(1)
        loss = cost + (cost.detach() - self.baseline) * log_prob - s.entropy * entropy / lengths
        return loss.mean(), cost.detach().mean()

    def step(self) -> None:
        self.optimiser.zero_grad()
        loss, cost = self()
        loss.backward()
        self.optimiser.step()
        self.baseline.lerp_(cost.float(), 0.05)
