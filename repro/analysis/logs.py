"""A language from what EGG's games, and Lazimpa, print."""

import json
import re

import numpy as np

from repro.analysis.arrays import from_arrays
from repro.analysis.attributes import columns_of
from repro.analysis.end_marks import chosen_or
from repro.analysis.language import Language, make_language
from repro.analysis.request import Request
from repro.errors import InputError
from repro.labels import as_whole
from repro.language.codes import frequencies
from repro.language.corpus import Floats

_LOGGED = re.compile(r"input: *(\d[\d, ]*)-> *message: *([\d, ]*)-> *output.*")
_DUMPED = re.compile(r"^([-\d.,e]+) -> [-\d.,e; ]+ -> ([\d,]*) -> .*\(label=", re.MULTILINE)
_EVENT = re.compile(r"^(INPUTS|LABELS|MESSAGES) *\n\s*(\[.*)", re.MULTILINE)
_INPUTS = re.compile(r"\bn_features=(\d{1,9})")
_PRINTED = re.compile(r"the probs are: *\[([-+\d\s.,e]*)\]")
_ASKED_FOR = re.compile(r"""\bprobs['"]? *[=:] *['"]([^'"]*)['"]""")


def from_log(text: str, request: Request) -> Language | None:
    """None if it is no log with messages."""
    if "MESSAGES" in text and (events := _EVENT.findall(text)):
        return _from_events(events, request)
    is_listed = "message:" in text and _LOGGED.search(text)
    if not is_listed and not ("(label=" in text and _DUMPED.search(text)):
        return None
    request.refuse("message", "meanings", "by", "letters", what="a log")
    mark = chosen_or("0", request.end_mark)
    if is_listed:
        return _from_lists(text, mark)
    targets, messages = (map(_symbols, own) for own in zip(*_DUMPED.findall(text), strict=True))
    return make_language([*messages], columns_of([*targets]), None, mark, ["Meanings are targets."])


def _from_lists(text: str, end_mark: str | None) -> Language:
    dump: list[tuple[tuple[str, ...], list[str]]] = []
    seen: set[tuple[str, ...]] = set()
    expected = end = 0  # `expected` is from the list before, in case the log was cut off
    for found in _LOGGED.finditer(text):
        given = tuple(_symbols(found[1]))
        # Within one list, objects of several attributes may repeat.
        if given in seen and (len(given) == 1 or text[end : found.start()].strip()):
            dump, seen, expected = [], set(), len(dump)
        dump.append((given, _symbols(found[2])))
        seen.add(given)
        end = found.end()
    inputs, messages = zip(*dump, strict=True)
    note = f"The log's last list has {len(dump)} inputs"
    if len(inputs[0]) > 1:
        if len(dump) < expected:
            raise InputError(
                f"its last list has {len(dump)} messages, and the one before {expected}"
            )
        return make_language(messages, columns_of(inputs), None, end_mark, [f"{note}."])
    by_rank = {int(given[0]): message for given, message in dump}
    announced = [*map(int, _INPUTS.findall(text[:end]))][-1:]
    if (
        missing := set(range(max(len(dump), expected, *(min(n, len(dump) + 1) for n in announced))))
        - by_rank.keys()
    ):
        raise InputError(f"its last list of messages lacks input {min(missing)}")
    stated = _stated(text[:end], len(dump))
    how = "are not stated, and were taken as 1/rank" if stated is None else "are those it states"
    shares = frequencies(len(dump)) if stated is None else stated
    ranked, notes = (
        [by_rank[rank] for rank in range(len(dump))],
        [f"{note}; their frequencies {how}."],
    )
    return make_language(ranked, {}, shares, end_mark, notes, may_count=False)


def _from_events(events: list[tuple[str, str]], request: Request) -> Language:
    """The last that PrintValidationEvents printed."""
    if events[-1][0] != "MESSAGES":
        raise InputError(f"it ends before the MESSAGES of its last {events[-1][0]}")
    arrays = {}
    for name, printed in dict(events).items():
        try:
            arrays[name] = np.array(json.loads(printed))
        except (ValueError, RecursionError):
            raise InputError(f"its last {name} are cut off, or are no table of numbers") from None
    fields = {"sender_input": "INPUTS", "labels": "LABELS"}
    others = {field: arrays[name] for field, name in fields.items() if name in arrays}
    return from_arrays(arrays["MESSAGES"], others, request)


def _symbols(listed: str) -> list[str]:
    return [*map(as_whole, listed.replace(",", " ").split())]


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
