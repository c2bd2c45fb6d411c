"""Reads EGG's saved `Interaction`, without EGG and without running its pickle."""

import pickle
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import torch

from repro.analysis.language import MAX_MESSAGES, MAX_TOKENS, Language, columns_of, make_language
from repro.errors import InputError

MAX_FILE_BYTES = 2_000_000_000
MAX_INPUT_COLUMNS = 4096


class _StandIn:
    """Receives the saved object's fields."""


def read_interaction(path: Path) -> Language:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    try:
        with torch.serialization.safe_globals([(_StandIn, "egg.core.interaction.Interaction")]):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, ValueError) as error:
        raise InputError("it is not an EGG Interaction that holds only tensors") from error
    message = _array(saved, "message")
    if message is None or not 1 <= message.ndim <= 3 or message.size == 0:
        raise InputError("it is not an EGG Interaction with messages")
    if len(message) > MAX_MESSAGES or np.prod(message.shape[:2]) > MAX_TOKENS:
        raise InputError(
            f"it passes the limit of {MAX_MESSAGES:,} messages or {MAX_TOKENS:,} symbols"
        )

    is_one_symbol = message.ndim == 1
    if message.ndim == 3 or (message.ndim == 2 and _is_distribution(message)):
        is_one_symbol, message = message.ndim == 2, message.argmax(-1)
    if not _is_whole(message):
        raise InputError("its messages are neither symbols nor distributions over symbols")
    symbols = message.astype(int).reshape(len(message), -1).tolist()
    meanings, notes = _meanings(saved)
    if is_one_symbol:
        notes.append("Each message is one symbol, so 0 is no end mark.")
    return make_language(symbols, meanings, None, None if is_one_symbol else 0, notes)


def _meanings(saved: object) -> tuple[dict[str, Sequence[Hashable]], list[str]]:
    for field in "sender_input", "labels":
        values = _array(saved, field)
        if values is None or values.size == 0 or values.ndim == 0:
            continue
        if values.ndim == 3 and _is_whole(values) and _is_distribution(values.astype(float)):
            values = values.argmax(2)
        if values.ndim <= 2 and values[0].size <= MAX_INPUT_COLUMNS and _is_whole(values):
            rows = values.astype(int).reshape(len(values), -1).tolist()
            return columns_of(rows), [f"Meanings are its {field}."]
    return {}, ["Neither its sender_input nor its labels are rows of whole numbers."]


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
