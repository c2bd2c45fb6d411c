"""A language from the arrays that EGG logs: messages, and the inputs that they describe."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from repro.analysis.attributes import columns_of, one_hot_label
from repro.analysis.end_marks import NO_END_MARK, chosen_or
from repro.analysis.language import MAX_COLUMNS, MAX_MESSAGES, MAX_TOKENS, Language, make_language
from repro.analysis.request import Request
from repro.errors import InputError

MAX_INPUT_VALUES = 20_000_000

_USUAL = "sender_input"  # never `labels`: in many games they say only where the target stood


def from_arrays(
    message: np.ndarray, others: Mapping[str, np.ndarray], request: Request
) -> Language:
    request.refuse("message", "by", "letters", what="arrays")
    symbols, notes = symbols_of(message), list[str]()
    meanings = _meanings(others, request.meanings, notes)
    mark = numeric_mark(request.end_mark or _usual_end_mark(symbols, notes))
    return make_language(symbols.tolist(), meanings, None, mark, notes)


def symbols_of(message: np.ndarray) -> np.ndarray:
    """[messages, positions], from symbols or from distributions over them."""
    if message.dtype.kind not in "iufb" or not 1 <= message.ndim <= 3 or message.size == 0:
        raise InputError("it has no array of numbers with a row for each message")
    if len(message) > MAX_MESSAGES or np.prod(message.shape[:2]) > MAX_TOKENS:
        raise InputError(
            f"it passes the limit of {MAX_MESSAGES:,} messages or {MAX_TOKENS:,} symbols"
        )
    if message.ndim > 1 and _is_choice(message):
        message = message.argmax(-1)
    if not _is_whole(message) or sum(size > 1 for size in message.shape[1:]) > 1:
        raise InputError("its messages are neither symbols nor distributions over symbols")
    return message.astype(int).reshape(len(message), -1)


def numeric_mark(chosen: str) -> int | None:
    if (mark := chosen_or(None, chosen)) is not None and not mark.removeprefix("-").isdecimal():
        raise InputError(f"its symbols are numbers, so {mark} cannot be its end mark")
    return None if mark is None else int(mark)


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


def _meanings(
    arrays: Mapping[str, np.ndarray], chosen: Sequence[str] | None, notes: list[str]
) -> dict[str, Sequence[Hashable]]:
    found: dict[str, Sequence[Hashable]] = {}
    for name in [_USUAL] if chosen is None else chosen:
        if rows := _rows(arrays[name]) if name in arrays else None:
            prefix = f"{name} " * (len(chosen or ()) > 1)
            found |= {prefix + part: column for part, column in columns_of(rows).items()}
            notes.append(f"Meanings are its {name}.")
        elif chosen is not None:
            raise InputError(
                f"--meanings: {name} is not one short row of numbers for each message. "
                f"Its arrays are: {', '.join(arrays) or 'none'}."
            )
        elif arrays:
            notes.append(
                f"It has no meanings, as it has no {name} of one short row of numbers for each "
                f"message. To use another array, give --meanings: it has {', '.join(arrays)}."
            )
    return found


def _rows(values: np.ndarray) -> list[list[Hashable]] | None:
    if not values.size or not values.ndim or values.dtype.kind not in "iufb":
        return None
    if values.ndim == 3 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 3 and _is_whole(values) and _is_choice(values):
        return [[*map(one_hot_label, row)] for row in values.argmax(2).tolist()]
    is_small = values[0].size <= MAX_COLUMNS and values.size <= MAX_INPUT_VALUES
    if values.ndim > 2 or not is_small or not np.isfinite(values).all():
        return None
    return [
        *(values.astype(int) if _is_whole(values) else values).reshape(len(values), -1).tolist()
    ]


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(
        (np.isfinite(values) & (values == values.round())).all()
    )


def _is_choice(values: np.ndarray) -> bool:
    """Whether its last axis is a distribution. After a message's end that may be all zeros."""
    if values.shape[-1] < 2 or (
        values.ndim == 2 and values.shape[1] == 2 and values.dtype.kind != "f"
    ):
        return False
    totals = values.sum(-1)
    is_one = np.isclose(totals, 1, atol=0.02)
    return bool(
        values.min() >= 0 and is_one.any() and (is_one | (totals == 0) & (values.ndim == 3)).all()
    )
