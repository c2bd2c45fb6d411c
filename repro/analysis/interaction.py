"""Reads EGG's saved `Interaction`, without EGG and without running its pickle."""

import io
import pickle
from collections.abc import Hashable, Sequence

import numpy as np
import torch

from repro.analysis.attributes import columns_of
from repro.analysis.end_marks import NO_END_MARK, chosen_or
from repro.analysis.language import MAX_COLUMNS, MAX_MESSAGES, MAX_TOKENS, Language, make_language
from repro.errors import InputError

MAX_INPUT_VALUES = 20_000_000


class _StandIn:
    """Receives the saved object's fields."""


def read_interaction(data: bytes, end_mark: str | None) -> Language:
    try:
        with torch.serialization.safe_globals([(_StandIn, "egg.core.interaction.Interaction")]):
            saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, ValueError) as error:
        raise InputError("it is not an EGG Interaction that holds only tensors") from error
    message = _array(saved, "message")
    if message is None or not 1 <= message.ndim <= 3 or message.size == 0:
        raise InputError("it is not an EGG Interaction with messages")
    if len(message) > MAX_MESSAGES or np.prod(message.shape[:2]) > MAX_TOKENS:
        raise InputError(
            f"it passes the limit of {MAX_MESSAGES:,} messages or {MAX_TOKENS:,} symbols"
        )

    if message.ndim == 3 or (message.ndim == 2 and _is_distribution(message)):
        message = message.argmax(-1)
    if not _is_whole(message):
        raise InputError("its messages are neither symbols nor distributions over symbols")
    symbols = message.astype(int).reshape(len(message), -1)
    meanings, notes = _meanings(_array(saved, "sender_input"))
    mark = chosen_or(None, end_mark or _usual_end_mark(symbols, notes))
    if mark is not None and not mark.removeprefix("-").isdecimal():
        raise InputError(f"its symbols are numbers, so {mark} cannot be its end mark")
    return make_language(
        symbols.tolist(), meanings, None, None if mark is None else int(mark), notes
    )


def _usual_end_mark(symbols: np.ndarray, notes: list[str]) -> str:
    """EGG's senders of variable length end every message in 0. The others use it as a symbol."""
    if symbols.shape[1] == 1:
        notes.append("Each message is one symbol, so 0 is no end mark.")
        return NO_END_MARK
    is_zero = symbols == 0
    goes_on, is_only_last = is_zero[:, :-1] & ~is_zero[:, 1:], not is_zero[:, :-1].any()
    if is_zero.any() and not is_zero.any(1).all() and (goes_on.any() or is_only_last):
        raise InputError(
            "some messages have no 0, and it pads no others, so it may be a symbol: "
            f"give --end-mark 0, or {NO_END_MARK}"
        )
    return "0"


def _meanings(values: np.ndarray | None) -> tuple[dict[str, Sequence[Hashable]], list[str]]:
    """Never its `labels`: in many games they say only where the target stood."""
    if values is not None and values.size and values.ndim:
        if values.ndim == 3 and _is_whole(values) and _is_distribution(values.astype(float)):
            values = values.argmax(2)
        is_small = values[0].size <= MAX_COLUMNS and values.size <= MAX_INPUT_VALUES
        if values.ndim <= 2 and is_small and np.isfinite(values).all():
            rows = (values.astype(int) if _is_whole(values) else values).reshape(len(values), -1)
            return columns_of(rows.tolist()), ["Meanings are its sender_input."]
    return {}, [
        "It has no meanings, as its sender_input is not one short row of numbers for each message. "
        "To use its labels or others, give them to repro.api.score."
    ]


def _array(saved: object, field: str) -> np.ndarray | None:
    tensor = getattr(saved, field, None)
    if not isinstance(tensor, torch.Tensor):
        return None
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(
        (np.isfinite(values) & (values == values.round())).all()
    )


def _is_distribution(values: np.ndarray) -> bool:
    return (
        values.dtype.kind == "f" and values.min() >= 0 and np.allclose(values.sum(-1), 1, atol=0.02)
    )
