"""An embedding with an LSTM, as named weights, and as the ops take them."""

from torch import Tensor

from repro.games.weights import Weight, Weights, linear, linear_layer
from repro.ops.listen import Listener, listen
from repro.ops.native import Backend
from repro.ops.speak import Speaker


def embedded_lstm(symbols: int, embedding: int, hidden: int) -> dict[str, Weight]:
    """In the order of `EmbeddedLstm` in csrc/cpu/layers.h."""
    return {
        "embedding": Weight((symbols, embedding), "normal"),
        **linear_layer("input", embedding, 4 * hidden, fan_in=hidden),
        "w_hh": Weight((hidden, 4 * hidden), hidden),
        "b_hh": Weight((4 * hidden,), hidden),
    }


def speaker_of(agent: Weights) -> Speaker:
    """The agent also needs a linear layer named `out`."""
    return Speaker(_table(agent), agent["w_hh"], agent["out.weight"], agent["out.bias"])


def hear(
    agent: Weights, symbols: Tensor, lengths: Tensor, backend: Backend, every_state: bool = False
) -> Tensor:
    listener = Listener(_table(agent), agent["w_hh"])
    return listen(symbols, lengths, listener, backend, every_state=every_state)


def _table(agent: Weights) -> Tensor:
    return linear(agent, "input", agent["embedding"]) + agent["b_hh"][:, None]
