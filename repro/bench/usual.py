"""The compact game as it is usually written in PyTorch: one run, an `nn.LSTMCell` sampling loop
and an `nn.LSTM`. It is the baseline, so it is kept as quick as such code can fairly be."""

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from repro.games.signaling.settings import SignalingSettings
from repro.ops.episodes import Population


def usual_encoder(s: SignalingSettings) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, s.patch_channels, 4, stride=4),
        nn.LeakyReLU(0.2),
        nn.Conv2d(s.patch_channels, s.block_channels, 2, stride=2, bias=False),
        nn.BatchNorm2d(s.block_channels),
        nn.LeakyReLU(0.2),
        nn.Flatten(),
        nn.Linear((s.resolution // 8) ** 2 * s.block_channels, s.hidden, bias=False),
    )


class UsualSpeaker(nn.Module):
    def __init__(self, s: SignalingSettings) -> None:
        super().__init__()
        self.max_len, self.start = s.max_len, s.alphabet
        self.embedding = nn.Embedding(s.alphabet + 1, s.hidden)
        self.cell = nn.LSTMCell(s.hidden, s.hidden)
        self.out = nn.Linear(s.hidden, s.alphabet)

    def forward(self, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Symbols, lengths, log-probability and entropy."""
        symbol = torch.full(h.shape[:1], self.start, device=h.device)
        symbols, log_probs, entropies = [], [], []
        for _ in range(self.max_len):
            h, c = self.cell(self.embedding(symbol), (h, c))
            policy = Categorical(logits=self.out(h), validate_args=False)
            symbol = policy.sample()
            symbols.append(symbol)
            log_probs.append(policy.log_prob(symbol))
            entropies.append(policy.entropy())
        message = torch.stack(symbols, dim=1)
        is_end = (message == 0).long()
        live = is_end.cumsum(1) == is_end
        log_prob, entropy = ((torch.stack(x, dim=1) * live).sum(1) for x in (log_probs, entropies))
        return message * live, live.sum(1), log_prob, entropy


class UsualListener(nn.Module):
    def __init__(self, s: SignalingSettings) -> None:
        super().__init__()
        self.embedding = nn.Embedding(s.alphabet, s.hidden)
        self.lstm = nn.LSTM(s.hidden, s.hidden, batch_first=True)

    def forward(self, symbols: Tensor, lengths: Tensor) -> Tensor:
        # Padded, since packing loses the CPU's fused LSTM and waits for a GPU.
        states: Tensor = self.lstm(self.embedding(symbols))[0]
        return states[torch.arange(len(lengths), device=lengths.device), lengths - 1]


def usual_episodes(population: Population, batch: int) -> Tensor:
    """[B, 3] pictures for the first run: original, target, distractor."""
    target_weights, distractor_weights, members, sizes = (field[0] for field in population)
    target = torch.multinomial(target_weights.expand(batch, -1), 1)
    distractor = torch.multinomial(distractor_weights[target[:, 0]].scatter(1, target, 0), 1)
    categories = torch.cat([target, target, distractor], dim=1)
    member = (torch.rand(batch, 3, device=sizes.device) * sizes[categories]).long()
    return members[categories, member].long()


class UsualGame(nn.Module):
    """+H and +B. `pictures` are bytes [N, rows, columns, 3], or frozen outputs [2, N, H]."""

    def __init__(self, s: SignalingSettings, pictures: Tensor, population: Population) -> None:
        super().__init__()
        self.settings, self.pictures, self.population = s, pictures, population
        self.encoders = nn.ModuleList([] if s.frozen else [usual_encoder(s), usual_encoder(s)])
        self.to_h, self.to_c = nn.Linear(s.hidden, s.hidden), nn.Linear(s.hidden, s.hidden)
        self.speaker, self.listener = UsualSpeaker(s), UsualListener(s)
        self.to(pictures.device)
        self.rewards = torch.zeros(s.baseline_window, 2, device=pictures.device)
        self.optimiser = torch.optim.RMSprop(
            self.parameters(), s.learning_rate, foreach=True, capturable=pictures.is_cuda
        )

    def see(self, agent: int, index: Tensor) -> Tensor:
        if self.settings.frozen:
            return self.pictures[agent, index]
        codes: Tensor = self.encoders[agent](self.pictures[index].permute(0, 3, 1, 2) / 255)
        return codes

    def forward(self) -> tuple[Tensor, Tensor]:
        """The loss, and both agents' mean rewards."""
        s = self.settings
        pictures = usual_episodes(self.population, s.batch_size)
        seen = self.see(0, pictures[:, 0])
        symbols, lengths, log_prob, entropy = self.speaker(self.to_h(seen), self.to_c(seen))
        candidates = self.see(1, pictures[:, 1:].flatten()).view(s.batch_size, 2, -1)
        scores = (self.listener(symbols, lengths)[:, None] * candidates).sum(2)

        pointing = Categorical(logits=scores, validate_args=False)
        r_sender = (pointing.sample() == 0).float() - s.cap_cost * (lengths >= s.max_len)
        choice = pointing.sample()
        r_receiver = (choice == 0).float()
        b_sender, b_receiver = self.rewards.mean(0)
        loss = (
            -(r_sender - b_sender) * log_prob
            - (r_receiver - b_receiver) * pointing.log_prob(choice)
            - s.sender_entropy * entropy / lengths
            - s.receiver_entropy * pointing.entropy()
        )
        return loss.mean(), torch.stack([r_sender.mean(), r_receiver.mean()])

    def step(self) -> None:
        self.optimiser.zero_grad()
        loss, rewards = self()
        loss.backward()
        nn.utils.clip_grad_value_(self.parameters(), self.settings.gradient_clip, foreach=True)
        self.optimiser.step()
        self.rewards.copy_(torch.cat([self.rewards[1:], rewards[None]]))
