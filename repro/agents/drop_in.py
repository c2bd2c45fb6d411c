"""Fused modules with the arguments, results and parameter names of EGG's REINFORCE wrappers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from repro.agents.fusing import fused
from repro.agents.sizes import cell_named, require_sizes
from repro.errors import InputError
from repro.ops import receive
from repro.ops.send import Sending, lengths_of, send
from repro.settings import Precision

CELLS = {"lstm": nn.LSTMCell, "gru": nn.GRUCell, "rnn": nn.RNNCell}
LAYERS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class FusedSender(nn.Module):
    """In place of `RnnSenderReinforce`. `agent(x, aux_input)` gives the first state."""

    def __init__(
        self,
        agent: nn.Module,
        vocab_size: int,
        embed_dim: int,
        hidden_size: int,
        max_len: int,
        num_layers: int = 1,
        cell: str = "rnn",
        *,
        precision: Precision = "float32",
    ) -> None:
        super().__init__()
        _require_fusable(vocab_size, hidden_size, num_layers, precision)
        require_sizes(max_len=max_len + 1)
        self.agent, self.vocab_size, self.max_len = agent, vocab_size, max_len
        self.kind, self.precision = cell_named(cell.lower()), precision
        self.hidden_to_output = nn.Linear(hidden_size, vocab_size)
        self.embedding = nn.Embedding(vocab_size, embed_dim)
        self.cells = nn.ModuleList([CELLS[self.kind](embed_dim, hidden_size)])
        self.sos_embedding = nn.Parameter(torch.randn(embed_dim) * 0.01)

    def forward(self, x: Any, aux_input: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """[batch, max_len + 1] symbols, log-probabilities and entropies; zero after an end mark."""
        h0, out = self.agent(x, aux_input), self.hidden_to_output
        if h0.shape[1:] != (out.in_features,):
            raise InputError(
                f"the agent must give [batch, {out.in_features}], not {list(h0.shape)}"
            )
        uniforms = torch.rand(1, len(h0), self.max_len, device=h0.device) if self.training else None
        embedding = torch.cat([self.embedding.weight, self.sos_embedding[None]])
        with fused(embedding, self.cells[0], self.kind, self.precision, out, False) as (flat, spec):
            how = Sending(self.max_len, by_step=True)
            symbols, _, log_prob, entropy, _ = send(
                flat, h0.to(flat.dtype)[None], spec, how, uniforms
            )
        return (
            pad(symbols.squeeze(0), (0, 1)),
            pad(log_prob.squeeze(0), (0, 1)),
            pad(entropy.squeeze(0), (0, 1)),
        )


class FusedEncoder(nn.Module):
    """In place of `RnnEncoder`: the state at each message's end."""

    def __init__(
        self,
        vocab_size: int,
        embed_dim: int,
        n_hidden: int,
        cell: str = "rnn",
        num_layers: int = 1,
        *,
        precision: Precision = "float32",
    ) -> None:
        super().__init__()
        _require_fusable(vocab_size, n_hidden, num_layers, precision)
        self.kind, self.precision = cell_named(cell.lower()), precision
        self.cell = LAYERS[self.kind](embed_dim, n_hidden, batch_first=True)
        self.embedding = nn.Embedding(vocab_size, embed_dim)

    def forward(self, message: Tensor, lengths: Tensor | None = None) -> Tensor:
        if message.dim() != 2 or message.is_floating_point():
            found = f"{message.dtype} {list(message.shape)}"
            raise InputError(f"a message must be integers [batch, steps], not {found}")
        lengths = lengths_of(message) if lengths is None else lengths.to(message.device)
        with fused(self.embedding.weight, self.cell, self.kind, self.precision) as (flat, spec):
            return receive.states(flat, message.long()[None], lengths.long()[None], spec).squeeze(0)


class FusedReceiver(nn.Module):
    """In place of `RnnReceiverDeterministic`, or if `agent` samples, of `RnnReceiverReinforce`."""

    def __init__(
        self,
        agent: nn.Module,
        vocab_size: int,
        embed_dim: int,
        hidden_size: int,
        cell: str = "rnn",
        num_layers: int = 1,
        *,
        precision: Precision = "float32",
        samples: bool = False,
    ) -> None:
        super().__init__()
        self.agent, self.samples = agent, samples
        self.encoder = FusedEncoder(
            vocab_size, embed_dim, hidden_size, cell, num_layers, precision=precision
        )

    def forward(
        self,
        message: Tensor,
        input: Any = None,
        aux_input: Any = None,
        lengths: Tensor | None = None,
    ) -> Any:
        """The agent's output, its log-probability and its entropy."""
        output = self.agent(self.encoder(message, lengths), input, aux_input)
        if self.samples:
            return output
        if not isinstance(output, Tensor):
            raise InputError("the agent gave no tensor; if it samples, give samples=True")
        return output, *torch.zeros(2, len(message), device=message.device)


def _require_fusable(alphabet: int, hidden: int, layers: int, precision: str) -> None:
    require_sizes(alphabet=alphabet, hidden=hidden)
    if layers != 1:
        raise InputError(f"the fused modules have one layer, and num_layers is {layers}")
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"precision is float32 or bfloat16, not {precision!r}")
