"""Adding into chosen places, with the same result every time."""

import torch
from torch import Tensor

_UNIT = 2.0**32  # sums up to 2^31 fit, to ten decimals


def add_at(totals: Tensor, dim: int, index: Tensor, values: Tensor) -> None:
    """As `scatter_add_`. A GPU adds in no fixed order, which whole numbers do not mind."""
    if totals.is_cpu:
        totals.scatter_add_(dim, index, values)
    else:
        totals.add_(in_fixed_point(totals, dim, index, values))


def in_fixed_point(like: Tensor, dim: int, index: Tensor, values: Tensor) -> Tensor:
    """
    >>> in_fixed_point(torch.zeros(2), 0, torch.tensor([1, 1]), torch.tensor([-0.25, 8])).tolist()
    [0.0, 7.75]
    """
    sums = torch.zeros_like(like, dtype=torch.int64)
    return sums.scatter_add_(dim, index, (values * _UNIT).long()) / _UNIT
