"""The Zipf game with standard agents, as it is usually written in PyTorch, for one run."""

import torch
from torch import Tensor, nn

from repro.bench.usual.agents import UsualListener, UsualSpeaker
from repro.games.zipf.settings import ZipfSettings


class UsualGame(nn.Module):
    def __init__(self, s: ZipfSettings, frequencies: Tensor) -> None:
        super().__init__()
        self.settings, self.frequencies = s, frequencies
        # A lookup, where the authors multiply one-hot rows.
        self.to_h = nn.Embedding(s.n_inputs, s.speaker_hidden)
        self.bias = nn.Parameter(torch.zeros(s.speaker_hidden))
        self.speaker = UsualSpeaker(
            s.alphabet, s.speaker_embedding, s.speaker_hidden, s.max_len - 1
        )
        self.listener = UsualListener(s.alphabet, s.listener_embedding, s.listener_hidden)
        self.out = nn.Linear(s.listener_hidden, s.n_inputs)
        self.to(frequencies.device)
        self.total_cost, self.batches = torch.zeros(2, device=frequencies.device)
        self.optimiser = torch.optim.Adam(
            self.parameters(), s.learning_rate, fused=True, capturable=frequencies.is_cuda
        )

    def forward(self) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the mean cost, and the lengths."""
        s = self.settings
        inputs = torch.multinomial(self.frequencies, s.batch_size, replacement=True)
        h = self.to_h(inputs) + self.bias
        chosen, _, log_prob, entropy = self.speaker(h, torch.zeros_like(h))
        symbols, lengths = nn.functional.pad(chosen, (0, 1)), (chosen > 0).sum(1) + 1
        logits = self.out(self.listener(symbols, lengths))
        cost = nn.functional.cross_entropy(logits, inputs, reduction="none")
        advantage = cost.detach() - self.total_cost / self.batches.clamp(min=1)
        loss = cost + advantage * log_prob - s.speaker_entropy * entropy / lengths
        return loss.mean(), cost.detach().mean(), lengths

    def step(self) -> None:
        self.optimiser.zero_grad()
        loss, cost, _ = self()
        loss.backward()
        self.optimiser.step()
        self.total_cost += cost
        self.batches += 1
