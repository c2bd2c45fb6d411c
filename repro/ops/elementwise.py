"""Puts torch's simplest ops, on small tensors, into a native program. They give the same bits."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

# In the order of csrc/cpu/elementwise.h.
_OPERATIONS = "copy", "add", "sub", "mul", "div", "eq", "lt", "le", "where", "clamp"
_TYPES = torch.float32, torch.float64, torch.int64, torch.bool
_AXES = 3
_MOST_ELEMENTS = 4096  # past this, torch's wider vectors repay the cost of entering it


def add_to(
    program: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], out: Tensor
) -> bool:
    """Whether the program now computes the aten op `name` into `out`."""
    found = _spelled_out(name, args, kwargs, out)
    if found is None or not 0 < out.numel() <= _MOST_ELEMENTS or out.squeeze().dim() > _AXES:
        return False
    operation, dtype, inputs = found
    tensors = [out, *(x if isinstance(x, Tensor) else _constant(x) for x in inputs)]
    if not {dtype, *(x.dtype for x in tensors)} <= set(_TYPES) or not all(
        x.is_cpu for x in tensors
    ):
        return False
    if dtype.is_floating_point and out.dtype == torch.int64:
        return False  # C++ does not say what becomes of a NaN
    shape = (1,) * _AXES + tuple(out.shape)
    by_size = sorted(range(len(shape)), key=shape.__getitem__)
    views = (x.detach().expand(shape).permute(by_size)[(0,) * out.dim()] for x in tensors)
    types = [_TYPES.index(x.dtype) for x in tensors]
    arrays = [view.numpy() for view in views]
    program.add_elementwise(_OPERATIONS.index(operation), _TYPES.index(dtype), arrays, types)
    return True


def _spelled_out(
    name: str, args: Sequence[Any], kwargs: Mapping[str, Any], out: Tensor
) -> tuple[str, torch.dtype, Sequence[Any]] | None:
    """The operation, the type that it computes in, and its inputs."""
    if name in ("clone", "_to_copy", "copy_"):
        return "copy", args[name == "copy_"].dtype, [args[name == "copy_"]]
    if "zeros" in name:
        return "copy", out.dtype, [0]
    if kwargs:
        return None
    call: list[Any] = [name.removesuffix("_"), *args]
    match call:
        case "add" | "sub" | "mul" | "eq" | "lt" | "le" as operation, a, b:
            return operation, torch.result_type(a, b), [a, b]
        case "gt" | "ge" as operation, a, b:
            return operation.replace("g", "l"), torch.result_type(a, b), [b, a]
        case "div", a, b if (dtype := torch.result_type(a, b)).is_floating_point:
            return "div", dtype, [a, b]
        case "neg", a:
            return "mul", a.dtype, [a, -1]
        case "where", *inputs if len(inputs) == 3:
            return "where", out.dtype, inputs
        case "clamp", a, int() | float() as low, *high if a.is_floating_point() and not any(
            map(torch.is_tensor, high)
        ):
            return "clamp", a.dtype, [a, low, math.inf if high in ([], [None]) else high[0]]
    return None


def _constant(number: float) -> Tensor:
    return torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None)
