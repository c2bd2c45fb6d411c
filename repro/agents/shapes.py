"""A wrong shape is an error, never a broadcast."""

from torch import Tensor

from repro.errors import InputError


def require_shape(what: str, tensor: Tensor, *wanted: int | str) -> None:
    """A word stands for any size."""
    if not isinstance(tensor, Tensor):
        raise InputError(f"{what} must be a tensor, not {type(tensor).__name__}")
    shape = tensor.shape
    if len(shape) == len(wanted):
        for size, want in zip(shape, wanted, strict=True):
            if size != want and not isinstance(want, str):
                break
        else:
            return
    raise InputError(
        f"{what} must have shape [{', '.join(map(str, wanted))}], not {list(shape)}; "
        "the first axis is the runs"
    )
