"""The fused LSTM sampling loop."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.cell import lstm_cell
from repro.ops.native import Backend, extension, needs_gradient

END = 0


class Speaker(NamedTuple):
    table: Tensor  # [R, V + 1, 4H] each symbol's input to the gates, then the start symbol's
    w_hh: Tensor  # [R, H, 4H]
    w_out: Tensor  # [R, H, V]
    b_out: Tensor  # [R, V]


class Speech(NamedTuple):
    symbols: Tensor  # [R, B, T] padded with end marks
    lengths: Tensor  # [R, B] steps taken: the end mark counts, if there is one
    log_prob: Tensor  # [R, B] summed over the steps
    entropy: Tensor  # [R, B] summed over the steps
    logits: Tensor  # [R, B, T, V], zero where nothing was chosen; T is 0 unless they were kept


def speak(
    h0: Tensor,
    c0: Tensor,
    speaker: Speaker,
    max_len: int,
    backend: Backend,
    *,
    uniforms: Tensor | None = None,
    given: Tensor | None = None,
    force_end: bool = False,
    keep_logits: bool = False,
) -> Speech:
    """Produce a message from each initial state [R, B, H].

    A symbol is taken from `given` [R, B, T], or drawn by inverse CDF from `uniforms` [R, B, T],
    or else is the argmax. With `force_end` the last step is always an end mark, which adds no
    log-probability and no entropy.
    """
    if max_len < 1:
        raise ValueError(f"max_len must be at least 1, not {max_len}")
    if uniforms is not None and given is not None:
        raise ValueError("give either uniforms or symbols, not both")
    options = uniforms, given, max_len, force_end, keep_logits
    if backend == "reference":
        return speak_reference(h0, c0, speaker, *options)
    extension()
    keep_tape = needs_gradient(h0, c0, *speaker)
    *floats, symbols, lengths, _ = torch.ops.repro.speak(h0, c0, *speaker, *options, keep_tape)
    return Speech(symbols, lengths, *floats)


def speak_reference(
    h: Tensor,
    c: Tensor,
    speaker: Speaker,
    uniforms: Tensor | None,
    given: Tensor | None,
    max_len: int,
    force_end: bool,
    keep_logits: bool,
) -> Speech:
    start = speaker.b_out.shape[1]
    symbol = torch.full(h.shape[:2], start, device=h.device)
    live = torch.ones_like(symbol, dtype=torch.bool)
    steps = []
    for t in range(max_len):
        h, c = lstm_cell(speaker.table, speaker.w_hh, symbol, h, c)
        logits = torch.baddbmm(speaker.b_out[:, None], h, speaker.w_out)
        log_p = logits.log_softmax(2)
        if given is not None:
            symbol = given[..., t]
        elif uniforms is not None:
            cumulative = log_p.detach().exp().cumsum(2)
            symbol = (cumulative[..., :-1] <= uniforms[..., t, None] * cumulative[..., -1:]).sum(2)
        else:
            symbol = logits.argmax(2)

        chooses = live & (not force_end or t < max_len - 1)
        symbol = symbol.where(chooses, END)
        log_prob = log_p.gather(2, symbol[..., None]).squeeze(2).where(chooses, 0)
        entropy = -(log_p.exp() * log_p).sum(2).where(chooses, 0)
        steps.append((symbol, live, log_prob, entropy, logits.where(chooses[..., None], 0)))
        live = symbol != END

    symbols, lived, log_probs, entropies, every_logit = (
        torch.stack(column, dim=2) for column in zip(*steps, strict=True)
    )
    kept = every_logit[:, :, : max_len if keep_logits else 0]
    return Speech(symbols, lived.sum(2), log_probs.sum(2), entropies.sum(2), kept)
