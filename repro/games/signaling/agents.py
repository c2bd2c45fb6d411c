"""The sender and the receiver, as functions of their weights."""

from typing import Any

from torch import Tensor

from repro.games.lstm import embedded_lstm, speaker_of
from repro.games.signaling.encoders import encoder_for
from repro.games.signaling.settings import SignalingSettings
from repro.games.weights import Layout, Weights, linear, linear_layer, prefixed
from repro.ops.native import Backend
from repro.ops.speak import Speech, speak

AGENTS = ("sender", "receiver")
SENDER, RECEIVER = 0, 1


def agents_layout(settings: SignalingSettings) -> Layout:
    """What a run trains, in the order of csrc/games/signaling/step.h."""
    H, V = settings.hidden, settings.alphabet
    encoder = {} if settings.frozen else prefixed("encoder", encoder_for(settings).parts())
    sender = {
        **encoder,
        **linear_layer("to_h", H, H),
        **linear_layer("to_c", H, H),
        **embedded_lstm(V + 1, H, H),
        **linear_layer("out", H, V),
    }
    receiver = {**encoder, **embedded_lstm(V, H, H)}
    return Layout(prefixed("sender", sender) | prefixed("receiver", receiver))


def describe(sender: Weights, seen: Tensor, max_len: int, backend: Backend, **how: Any) -> Speech:
    """A message for each encoded picture [R, B, H]. `how` is for `speak`: by default the argmax."""
    h0, c0 = linear(sender, "to_h", seen), linear(sender, "to_c", seen)
    return speak(h0, c0, speaker_of(sender), max_len, backend, **how)


def score(heard: Tensor, candidates: Tensor) -> Tensor:
    """[R, B, H] against encoded candidates [R, B, K, H], giving [R, B, K]."""
    return (heard[:, :, None] * candidates).sum(3)
