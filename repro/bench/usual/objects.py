"""The objects game, as it is usually written in PyTorch, for one run."""

import random
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gumbel_softmax, one_hot

from repro.bench.usual.agents import UsualListener, UsualSpeaker
from repro.bench.usual.transformers import UsualPrefixCell, UsualStack


class UsualSender(nn.Module):
    def __init__(self, s: Any, width: int) -> None:
        super().__init__()
        self.s, self.to_h, attends = s, nn.Linear(width, s.hidden), s.cell == "transformer"
        sizes = s.alphabet, s.hidden, s.hidden, s.max_len
        self.speaker = UsualSpeaker(*sizes, "rnn" if attends else s.cell)
        if attends:
            self.speaker.cell = UsualPrefixCell(UsualStack(s.hidden, s.max_len, s.layers, s.heads))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        found: tuple[Tensor, Tensor, Tensor, Tensor] = self.speaker(*self._first_state(x))
        return found

    def relaxed(self, x: Tensor) -> Tensor:
        s, speaker, state = self.s, self.speaker, self._first_state(x)
        fed, samples = speaker.embedding.weight[-1].expand(len(x), -1), []
        for _ in range(s.max_len):
            state = speaker.advance(fed, state)
            logits = speaker.out(state[0])
            samples.append(gumbel_softmax(logits, s.temperature, s.channel != "gumbel"))
            fed = samples[-1] @ speaker.embedding.weight[:-1]
        return torch.stack(samples, dim=1)

    def _first_state(self, x: Tensor) -> tuple[Tensor, ...]:
        h = self.to_h(x)
        return (h, torch.zeros_like(h)) if self.s.cell == "lstm" else (h,)


class UsualReceiver(nn.Module):
    def __init__(self, s: Any, width: int) -> None:
        super().__init__()
        attends = s.cell == "transformer"
        self.listener = UsualListener(s.alphabet, s.hidden, s.hidden, "rnn" if attends else s.cell)
        if attends:
            self.listener.recurrent = UsualStack(s.hidden, s.max_len, s.layers, s.heads)
        self.out = nn.Linear(s.hidden, width)


class UsualGame(nn.Module):
    """Its distractors may repeat, which is the quick way. Its heads are ours, which are cheap."""

    def __init__(self, s: Any, features: Tensor, codes: Tensor) -> None:
        super().__init__()
        self.s, self.features, self.codes = s, features, codes
        self.senders = nn.ModuleList(UsualSender(s, features.shape[1]) for _ in range(s.senders))
        self.receivers = nn.ModuleList(
            UsualReceiver(s, features.shape[1]) for _ in range(s.receivers)
        )
        self.to(features.device)
        self.baseline = torch.zeros((), device=features.device)
        self.start_optimisers()

    def start_optimisers(self) -> None:
        options: dict[str, Any] = {"fused": True, "capturable": self.features.is_cuda}
        self.optimisers = {
            agent: torch.optim.Adam(agent.parameters(), self.s.learning_rate, **options)
            for agent in [*self.senders, *self.receivers]
        }

    def step(self) -> None:
        s, pair = self.s, (random.choice(self.senders), random.choice(self.receivers))
        shape = s.batch_size, 1 + s.distractors * (s.task == "discriminate")
        rows = torch.randint(len(self.features), shape, device=self.features.device)
        loss_of = self._reinforced if s.channel == "reinforce" else self._relaxed
        loss_of(*pair, rows).mean().backward()
        for agent in pair:
            self.optimisers[agent].step()
            self.optimisers[agent].zero_grad()

    def _reinforced(self, sender: Any, receiver: Any, rows: Tensor) -> Tensor:
        s = self.s
        with torch.set_grad_enabled(not s.teacher_epochs):
            symbols, lengths, log_prob, entropy = sender(self.features[rows[:, 0]])
        if s.noise:
            others = torch.randint_like(symbols, 1, s.alphabet)
            symbols = others.where(torch.rand_like(symbols, dtype=torch.float) < s.noise, symbols)
        cost = self._costs(receiver.out(receiver.listener(symbols, lengths))[:, None], rows)[:, 0]
        penalty = cost.detach() + s.length_cost * lengths
        loss: Tensor = cost + (penalty - self.baseline) * log_prob - s.entropy * entropy / lengths
        self.baseline.lerp_(penalty.mean().float(), 0.05)
        return loss

    def _relaxed(self, sender: Any, receiver: Any, rows: Tensor) -> Tensor:
        samples, listener = sender.relaxed(self.features[rows[:, 0]]), receiver.listener
        costs = self._costs(
            receiver.out(listener.recurrent(samples @ listener.embedding.weight)[0]), rows
        )
        loss, going_on = torch.zeros_like(costs[:, 0]), torch.ones_like(costs[:, 0])
        for t in range(self.s.max_len):
            ending = going_on * samples[:, t, 0] if t + 1 < self.s.max_len else going_on
            loss, going_on = loss + ending * costs[:, t], going_on - ending
        return loss

    def _costs(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """[batch, steps] from [batch, steps, width]."""
        if self.s.task == "discriminate":
            return -(outputs @ self.features[rows].mT).log_softmax(2)[..., 0]
        targets = self.codes[rows].expand(-1, outputs.shape[1], -1)
        each = cross_entropy(
            outputs.reshape(-1, self.s.values), targets.flatten(), reduction="none"
        )
        return each.view_as(targets).mean(2)


def usual_game(s: Any, device: torch.device) -> UsualGame:
    codes, numbers = map(torch.from_numpy, s.objects[1:3])
    features = numbers if s.data else one_hot(codes, s.values).flatten(1).float()
    return UsualGame(s, features.to(device), codes.to(device))
