"""A language from a NumPy file. A ragged one is a pickle, of which nothing is run."""

import io
import pickle
from typing import Any

import numpy as np
from numpy.lib import format as npy

from repro.analysis.arrays import from_arrays, numeric_mark, symbols_of
from repro.analysis.end_marks import NO_END_MARK, acts_as_end
from repro.analysis.language import Language, make_language, require_within_limits
from repro.analysis.request import Request
from repro.errors import InputError
from repro.language.codes import frequencies

_PADDINGS = -1, -100
_NOT_PLAIN = "it is a pickle of more than rows of numbers"


class _Saved:
    """Stands in for an array, a dtype or a scalar. NumPy's own would trust what the file says."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = ()

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Saved]:
        is_numpys = module.partition(".")[0] == "numpy"
        if not is_numpys or name not in ("_reconstruct", "ndarray", "dtype", "scalar"):
            raise InputError(_NOT_PLAIN)
        return _Saved


def from_npy(data: bytes, request: Request) -> Language:
    request.refuse("message", "meanings", "by", "letters", what="a NumPy file")
    rows = _loaded(io.BytesIO(data))
    if isinstance(rows, np.ndarray):
        array = rows
        if array.dtype.kind == "f" and array.ndim == 2:
            array = np.where(np.isnan(array), _PADDINGS[0], array)
        is_padding = np.isin(symbols := symbols_of(array), _PADDINGS)
        is_padded = is_padding.any() and not (is_padding[:, :-1] & ~is_padding[:, 1:]).any()
        is_marked = (
            symbols.shape[1] > 1 and ((symbols == 0).argmax(1) == symbols.shape[1] - 1).all()
        )
        if not is_padded and not is_marked:
            return from_arrays(symbols, {}, request)
        rows = [row[~past].tolist() for row, past in zip(symbols, is_padding, strict=True)]
    require_within_limits(rows)
    is_ended = any(0 in row for row in rows) and acts_as_end(0, rows)
    mark = numeric_mark(request.end_mark or ("0" if is_ended else NO_END_MARK))
    if mark != 0 or any(0 in row[:-1] for row in rows):
        note = (
            "No end mark was found; for one, give --end-mark."
            if mark is None
            else f"The end mark is {mark}."
        )
        return make_language(rows, {}, None, mark, [note])
    note = "Rows end in 0, as Lazimpa saves them, so their frequencies were taken as 1/rank."
    return make_language(rows, {}, frequencies(len(rows)), 0, [note], may_count=False)


def _loaded(file: io.BytesIO) -> np.ndarray | list[list[int]]:
    try:
        is_first = npy.read_magic(file) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            file
        )
        if not kind.hasobject:
            return np.asarray(np.load(io.BytesIO(file.getvalue())))
        if len(shape) != 1:
            raise InputError("its array of objects must have one for each message")
        saved = _Unpickler(file).load().state[-1]
        rows = [_row(*row.state[1:]) if isinstance(row, _Saved) else row for row in saved]
        require_within_limits(rows)  # first, as a small pickle can name one long row many times
        return [_whole(row) for row in rows]
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"it is damaged, or no array of messages ({error!s:.80})") from error


def _row(shape: tuple[int, ...], kind: _Saved, _: bool, data: bytes) -> np.ndarray:
    if len(shape) != 1:
        raise InputError("each of its messages must be one row of symbols")
    return _numbers(kind, data)


def _numbers(kind: _Saved, data: bytes) -> np.ndarray:
    dtype = np.dtype(f"{kind.state[1]}{kind.arguments[0]}")
    if dtype.kind not in "iuf":
        raise InputError(_NOT_PLAIN)
    return np.frombuffer(data, dtype)


def _whole(row: Any) -> list[int]:
    if not isinstance(row, np.ndarray):
        row = [_numbers(*x.arguments)[0] if isinstance(x, _Saved) else x for x in row]
        if not all(isinstance(x, int | float | np.number) for x in row):
            raise InputError(_NOT_PLAIN)
    numbers = np.asarray(row)
    if (numbers != numbers.round()).any():
        raise InputError("its symbols are not whole numbers")
    return [*numbers.astype(int).tolist()]
