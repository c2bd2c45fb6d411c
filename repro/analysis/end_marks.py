"""Which symbol, if any, ends a file's messages."""

import re
from collections.abc import Hashable, Sequence

from repro.errors import InputError

NO_END_MARK = "none"

_USUAL_MARK = re.compile(r"0|-1|-100|nan|na|[<\[]?(pad|eos|/s)[>\]]?", re.IGNORECASE)

Messages = Sequence[Sequence[Hashable]]


def chosen_or(usual: str | None, chosen: str | None) -> str | None:
    """`chosen` is the user's: a symbol, `none`, or nothing."""
    return usual if chosen is None else None if chosen.lower() == NO_END_MARK else chosen


def refuse_padding(messages: Messages, notes: list[str]) -> None:
    """An end mark may come before the padding, and is then the one to name."""
    if (mark := _likely_padding(messages)) is not None:
        cut = [m[: m.index(mark)] if mark in m else m for m in messages]
        first = _likely_padding(cut) or mark
        raise InputError(
            f"{first} may end or pad its messages: give --end-mark {first}, or {NO_END_MARK}"
        )
    if any("0" in message for message in messages):
        notes.append("0 is taken for a symbol. If it ends a message, give --end-mark 0.")


def _likely_padding(messages: Messages) -> Hashable | None:
    """A usual end mark that acts as one, and is not just one value of the last position."""
    lengths, symbols = set(map(len, messages)), {s for message in messages for s in message}
    usual = (symbol for symbol in symbols if _USUAL_MARK.fullmatch(str(symbol)))
    for mark in sorted(usual, key=lambda symbol: (symbol != "0", str(symbol))):
        ends = {message.index(mark) if mark in message else None for message in messages}
        is_a_last_value = len(lengths) == 1 and ends == {None, max(lengths) - 1}
        may_precede_junk = None not in ends and len(lengths) == 1 and len(messages) > max(lengths)
        if (
            max(lengths) > 1
            and not is_a_last_value
            and (may_precede_junk or acts_as_end(mark, messages))
        ):
            return mark
    return None


def found_in(messages: Messages, notes: list[str]) -> str:
    found = _end_mark_of(messages)
    notes.append(f"The end mark is {found}." if found else "There is no end mark.")
    return found or NO_END_MARK


def _end_mark_of(messages: Messages) -> str | None:
    last = {message[-1] for message in messages if message}
    if "0" in last and acts_as_end("0", messages):
        return "0"
    if len(last) > 1 and len(set(map(len, messages))) == 1:
        return None  # a code of one length, whose last symbols vary
    shortest = min(messages, key=len)
    if shortest and acts_as_end(shortest[-1], messages):
        return str(shortest[-1])
    if any("0" in message for message in messages):
        raise InputError("0 does not act as an end mark here; give --end-mark SYMBOL, or none")
    return None


def acts_as_end(symbol: Hashable, messages: Messages) -> bool:
    """Only itself ever follows it, and only the longest messages lack it."""
    longest = max(map(len, messages))
    return all(
        set(m[m.index(symbol) :]) == {symbol} if symbol in m else len(m) == longest
        for m in messages
    )
