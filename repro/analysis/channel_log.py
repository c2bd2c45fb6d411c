"""A language from the log of EGG's channel game, or of Lazimpa."""

import re

import numpy as np

from repro.analysis.language import Language, make_language
from repro.errors import InputError
from repro.language.codes import frequencies
from repro.language.corpus import Floats

LOGGED = re.compile(r"input: *(\d+) *-> *message: *([\d, ]+?) *-> *output")

_PRINTED = re.compile(r"the probs are: *\[([-+\d\s.,e]*)\]")
_ASKED_FOR = re.compile(r"""\bprobs['"]? *[=:] *['"]([^'"]*)['"]""")


def from_log(text: str, end_mark: str | None) -> Language:
    dump: dict[int, list[str]] = {}
    expected = end = 0  # `expected` is from the list before, in case the log was cut off
    for found in LOGGED.finditer(text):
        rank, end = int(found[1]), found.end()
        if rank in dump:
            dump, expected = {}, len(dump)
        dump[rank] = found[2].replace(",", " ").split()
    if missing := set(range(max(len(dump), expected))) - dump.keys():
        raise InputError(f"its last list of messages lacks input {min(missing)}")
    messages, stated = [dump[rank] for rank in range(len(dump))], _stated(text[:end], len(dump))
    how = "are not stated, and were taken as 1/rank" if stated is None else "are those it states"
    note = f"The log's last list has {len(dump)} inputs; their frequencies {how}."
    shares = frequencies(len(dump)) if stated is None else stated
    return make_language(messages, {}, shares, end_mark, [note], may_count=False)


def _stated(text: str, inputs: int) -> Floats | None:
    """NumPy abridges a long list, and then only the option is left to go by."""
    printed, asked = _PRINTED.findall(text), _ASKED_FOR.findall(text)
    listed = printed[-1] if printed and "..." not in printed[-1] else asked[-1] if asked else None
    if listed is None and not printed:
        return None
    if listed in ("uniform", "powerlaw"):
        return frequencies(inputs, listed.removesuffix("law"))
    try:
        return np.array((listed or "...").replace(",", " ").split(), dtype=float)
    except ValueError:
        raise InputError(
            f"it does not give its frequencies in full: {listed or '[...]':.40}"
        ) from None
