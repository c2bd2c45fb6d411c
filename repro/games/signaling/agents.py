"""The sender and the receiver, as functions of their weights."""

from torch import Tensor

from repro.games.signaling.encoders import encoder_for
from repro.games.signaling.settings import SignalingSettings
from repro.games.weights import Layout, Weight, Weights, linear, linear_layer, prefixed
from repro.ops.listen import Listener, listen
from repro.ops.native import Backend
from repro.ops.speak import Speaker, Speech, speak

AGENTS = ("sender", "receiver")
SENDER, RECEIVER = 0, 1


def agents_layout(settings: SignalingSettings) -> Layout:
    """What a run trains, in the order of csrc/cpu/signaling_step.h."""
    H, V = settings.hidden, settings.alphabet
    encoder = {} if settings.frozen else prefixed("encoder", encoder_for(settings).parts())
    sender = {
        **encoder,
        **linear_layer("to_h", H, H),
        **linear_layer("to_c", H, H),
        **_embedded_lstm(V + 1, H),
        **linear_layer("out", H, V),
    }
    receiver = {**encoder, **_embedded_lstm(V, H)}
    return Layout(prefixed("sender", sender) | prefixed("receiver", receiver))


def speaker_of(sender: Weights) -> Speaker:
    return Speaker(_table(sender), sender["w_hh"], sender["out.weight"], sender["out.bias"])


def describe(
    sender: Weights, seen: Tensor, max_len: int, backend: Backend, uniforms: Tensor | None = None
) -> Speech:
    """A message for each encoded picture [R, B, H]: sampled, or without uniforms the argmax."""
    h0, c0 = linear(sender, "to_h", seen), linear(sender, "to_c", seen)
    return speak(h0, c0, speaker_of(sender), max_len, backend, uniforms=uniforms)


def hear(receiver: Weights, symbols: Tensor, lengths: Tensor, backend: Backend) -> Tensor:
    return listen(symbols, lengths, Listener(_table(receiver), receiver["w_hh"]), backend)


def score(heard: Tensor, candidates: Tensor) -> Tensor:
    """[R, B, H] against encoded candidates [R, B, K, H], giving [R, B, K]."""
    return (heard[:, :, None] * candidates).sum(3)


def _embedded_lstm(symbols: int, hidden: int) -> dict[str, Weight]:
    return {
        "embedding": Weight((symbols, hidden), "normal"),
        **linear_layer("input", hidden, 4 * hidden),
        "w_hh": Weight((hidden, 4 * hidden), hidden),
        "b_hh": Weight((4 * hidden,), hidden),
    }


def _table(agent: Weights) -> Tensor:
    return linear(agent, "input", agent["embedding"]) + agent["b_hh"][:, None]
