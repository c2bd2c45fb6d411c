"""An `nn.LSTMCell` sampling loop and an `nn.LSTM`, as they are usually written.

They are the baseline, so they are kept as quick as such code can fairly be.
"""

import torch
from torch import Tensor, nn
from torch.distributions import Categorical


class UsualSpeaker(nn.Module):
    def __init__(self, alphabet: int, embedding: int, hidden: int, max_len: int) -> None:
        super().__init__()
        self.max_len, self.start = max_len, alphabet
        self.embedding = nn.Embedding(alphabet + 1, embedding)
        self.cell = nn.LSTMCell(embedding, hidden)
        self.out = nn.Linear(hidden, alphabet)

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
    def __init__(self, alphabet: int, embedding: int, hidden: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(alphabet, embedding)
        self.lstm = nn.LSTM(embedding, hidden, batch_first=True)

    def forward(self, symbols: Tensor, lengths: Tensor) -> Tensor:
        # Padded, since packing loses the CPU's fused LSTM and waits for a GPU.
        states: Tensor = self.lstm(self.embedding(symbols))[0]
        return states[torch.arange(len(lengths), device=lengths.device), lengths - 1]
