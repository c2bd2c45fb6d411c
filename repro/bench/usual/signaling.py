"""The signaling game as it is usually written in PyTorch, for one run."""

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from repro.bench.usual.agents import UsualListener, UsualSpeaker
from repro.games.signaling.settings import SignalingSettings
from repro.ops.episodes import Categories


def usual_encoder(s: SignalingSettings) -> nn.Module:
    if s.encoder == "narrow":
        layers: list[nn.Module] = []
        for depth in range(5):
            layers += [nn.Conv2d(s.hidden if depth else 3, s.hidden, 4, 2, 1, bias=False)]
            layers += [*[nn.BatchNorm2d(s.hidden)] * (depth > 0), nn.LeakyReLU(0.2)]
        layers += [nn.Conv2d(s.hidden, s.hidden, 4, bias=False), nn.Flatten()]
        return nn.Sequential(*layers, *[nn.Tanh()] * (s.encoder_activation == "tanh"))
    return nn.Sequential(
        nn.Conv2d(3, s.patch_channels, 4, stride=4),
        nn.LeakyReLU(0.2),
        nn.Conv2d(s.patch_channels, s.block_channels, 2, stride=2, bias=False),
        nn.BatchNorm2d(s.block_channels),
        nn.LeakyReLU(0.2),
        nn.Flatten(),
        nn.Linear((s.resolution // 8) ** 2 * s.block_channels, s.hidden, bias=False),
        *[nn.Tanh()] * (s.encoder_activation == "tanh"),
    )


def usual_episodes(pool: Categories, batch: int) -> Tensor:
    """[B, 3] pictures for the first run: original, target, distractor."""
    target_weights, distractor_weights, members, sizes = (field[0] for field in pool)
    target = torch.multinomial(target_weights.expand(batch, -1), 1)
    distractor = torch.multinomial(distractor_weights[target[:, 0]].scatter(1, target, 0), 1)
    categories = torch.cat([target, target, distractor], dim=1)
    member = (torch.rand(batch, 3, device=sizes.device) * sizes[categories]).long()
    return members[categories, member].long()


class UsualGame(nn.Module):
    """+H and +B. `pictures` are bytes [N, rows, columns, 3], or frozen outputs [2, N, H]."""

    def __init__(self, s: SignalingSettings, pictures: Tensor, pool: Categories) -> None:
        super().__init__()
        self.settings, self.pictures, self.pool = s, pictures, pool
        self.encoders = nn.ModuleList([] if s.frozen else [usual_encoder(s), usual_encoder(s)])
        self.to_h, self.to_c = nn.Linear(s.hidden, s.hidden), nn.Linear(s.hidden, s.hidden)
        self.speaker = UsualSpeaker(s.alphabet, s.hidden, s.hidden, s.max_len)
        self.listener = UsualListener(s.alphabet, s.hidden, s.hidden)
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
        pictures = usual_episodes(self.pool, s.batch_size)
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
