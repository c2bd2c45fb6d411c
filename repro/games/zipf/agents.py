"""The Speaker and the Listener, as functions of their weights."""

import torch
from torch import Tensor

from repro.games.lstm import embedded_lstm, speaker_of
from repro.games.weights import Layout, Weight, Weights, linear_layer, prefixed
from repro.games.zipf.settings import ZipfSettings
from repro.ops.native import Backend
from repro.ops.speak import Speech, speak

_START_SD = 0.01


def agents_layout(s: ZipfSettings) -> Layout:
    """In the order of csrc/games/zipf/."""
    listener = {
        **embedded_lstm(s.alphabet, s.listener_embedding, s.listener_hidden),
        **linear_layer("out", s.listener_hidden, s.n_inputs),
    }
    speaker = speaker_parts(s.n_inputs, s.alphabet, s.speaker_embedding, s.speaker_hidden)
    return Layout(speaker | prefixed("listener", listener))


def speaker_parts(inputs: int, alphabet: int, embedding: int, hidden: int) -> dict[str, Weight]:
    parts = {
        **linear_layer("to_h", inputs, hidden),
        **embedded_lstm(alphabet + 1, embedding, hidden),
        **linear_layer("out", hidden, alphabet),
    }
    return prefixed("speaker", parts)


def initial_weights(layout: Layout, keys: Tensor, backend: Backend) -> Tensor:
    flat = layout.initial(keys, backend)
    layout.unpack(flat)["speaker.embedding"][:, -1] *= _START_SD  # the start vector
    return flat


def name(
    speaker: Weights, inputs: Tensor, max_len: int, backend: Backend, uniforms: Tensor | None = None
) -> Speech:
    """A message for each input [R, B]: sampled, or without uniforms the argmax."""
    rows = speaker["to_h.weight"].gather(
        1, inputs[..., None].expand(-1, -1, speaker["w_hh"].size(1))
    )
    h0 = rows + speaker["to_h.bias"][:, None]
    c0 = torch.zeros_like(h0)
    return speak(h0, c0, speaker_of(speaker), max_len, backend, uniforms=uniforms, force_end=True)
