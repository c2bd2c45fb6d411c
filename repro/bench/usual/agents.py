"""An `nn.LSTMCell` sampling loop and an `nn.LSTM`, as they are usually written.

They are the baseline, so they are kept as quick as such code can fairly be.
"""

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from repro.agents.drop_in import CELLS, LAYERS


class UsualSpeaker(nn.Module):
    def __init__(
        self, alphabet: int, embedding: int, hidden: int, max_len: int, cell: str = "lstm"
    ) -> None:
        super().__init__()
        self.max_len, self.start = max_len, alphabet
        self.embedding = nn.Embedding(alphabet + 1, embedding)
        self.cell: nn.Module = CELLS[cell](embedding, hidden)
        self.out = nn.Linear(hidden, alphabet)

    def advance(self, fed: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        if isinstance(self.cell, nn.GRUCell | nn.RNNCell):
            return (self.cell(fed, *state),)
        return tuple(self.cell(fed, state))

    def forward(self, *state: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Symbols, lengths, log-probability and entropy."""
        symbol = torch.full(state[0].shape[:1], self.start, device=state[0].device)
        symbols, log_probs, entropies = [], [], []
        for _ in range(self.max_len):
            state = self.advance(self.embedding(symbol), state)
            policy = Categorical(logits=self.out(state[0]), validate_args=False)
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
    def __init__(self, alphabet: int, embedding: int, hidden: int, cell: str = "lstm") -> None:
        super().__init__()
        self.embedding = nn.Embedding(alphabet, embedding)
        self.recurrent: nn.Module = LAYERS[cell](embedding, hidden, batch_first=True)

    def forward(self, symbols: Tensor, lengths: Tensor) -> Tensor:
        # Padded, since packing loses the CPU's fused LSTM and waits for a GPU.
        states: Tensor = self.recurrent(self.embedding(symbols))[0]
        return states[torch.arange(len(lengths), device=lengths.device), lengths - 1]
