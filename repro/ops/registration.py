"""Tells torch the native ops' backward passes, and their output shapes for tracing."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]
Gradients = tuple[Tensor | None, ...]


def register(extension: ModuleType) -> None:
    torch.library.register_autograd("repro::speak", _speak_backward, setup_context=_save_speak)
    torch.library.register_autograd("repro::listen", _listen_backward, setup_context=_save_listen)
    _register_shapes(extension)


def _save_speak(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    _, _, _, w_hh, w_out, _, _, _, ctx.max_len, _, _, _ = inputs
    ctx.set_materialize_grads(False)  # or autograd would fill a tape-sized gradient with zeros
    ctx.messages = output[0].shape
    ctx.save_for_backward(output[-1], w_hh, w_out)


def _speak_backward(ctx: Any, *d_outputs: Tensor | None) -> Gradients:
    tape, w_hh, w_out = ctx.saved_tensors
    d_log_prob, d_entropy = (
        w_hh.new_zeros(ctx.messages) if d is None else d for d in d_outputs[:2]
    )
    d_logits = d_outputs[2]
    if d_logits is not None and d_logits.shape[2] == 0:
        d_logits = None
    gradients = torch.ops.repro.speak_backward(
        tape, w_hh, w_out, d_log_prob, d_entropy, d_logits, ctx.max_len
    )
    return *gradients, *[None] * 6


def _save_listen(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    symbols, _, table, w_hh, _, _ = inputs
    ctx.set_materialize_grads(False)
    ctx.sizes = symbols.shape[2], table.shape[1]
    ctx.save_for_backward(output[-1], w_hh)


def _listen_backward(ctx: Any, d_states: Tensor | None, _: None) -> Gradients:
    if d_states is None:
        return (None,) * 6
    d_table, d_w_hh = torch.ops.repro.listen_backward(*ctx.saved_tensors, d_states, *ctx.sizes)
    return None, None, d_table, d_w_hh, None, None


def _register_shapes(extension: ModuleType) -> None:
    def tape(like: Tensor, keep: bool, speaking: bool, *sizes: int) -> Tensor:
        size = extension.tape_bytes(*map(int, sizes), speaking) if keep else 0
        return like.new_empty((like.shape[0], size), dtype=torch.uint8)

    def uniform(keys: Tensor, step: Tensor, purpose: int, count: int) -> Tensor:
        return keys.new_empty((keys.shape[0], count), dtype=torch.float32)

    def sample_episodes(keys: Tensor, *others: Any) -> Tensors:
        R, (B, K) = keys.shape[0], others[-2:]
        return keys.new_empty((R, B, 1 + K)), keys.new_empty((R, B, 2 + K))

    def speak(h0: Tensor, *others: Any) -> Tensors:
        *_, b_out, _, _, T, _, keep_logits, keep_tape = others
        (R, B, H), V = h0.shape, b_out.shape[1]
        return (
            h0.new_empty((R, B)),
            h0.new_empty((R, B)),
            h0.new_empty((R, B, T if keep_logits else 0, V)),
            h0.new_empty((R, B, T), dtype=torch.int64),
            h0.new_empty((R, B), dtype=torch.int64),
            tape(h0, keep_tape, True, B, T, H, V),
        )

    def speak_backward(_: Tensor, w_hh: Tensor, w_out: Tensor, d: Tensor, *others: Any) -> Tensors:
        (R, H, V), B = w_out.shape, d.shape[1]
        shapes = (R, B, H), (R, B, H), (R, V + 1, 4 * H), (R, H, 4 * H), (R, H, V), (R, V)
        return tuple(w_hh.new_empty(shape) for shape in shapes)

    def listen(
        symbols: Tensor, _: Tensor, table: Tensor, w_hh: Tensor, every_state: bool, keep_tape: bool
    ) -> Tensors:
        (R, B, T), H, V = symbols.shape, w_hh.shape[1], table.shape[1]
        states = w_hh.new_empty((R, B, T, H) if every_state else (R, B, H))
        return states, tape(w_hh, keep_tape, False, B, T, H, V)

    def listen_backward(_: Tensor, w_hh: Tensor, d_states: Tensor, T: int, V: int) -> Tensors:
        R, H, G = w_hh.shape
        return w_hh.new_empty((R, V, G)), w_hh.new_empty((R, H, G))

    for shapes in uniform, sample_episodes, speak, speak_backward, listen, listen_backward:
        torch.library.register_fake(f"repro::{shapes.__name__}", shapes)
