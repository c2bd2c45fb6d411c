"""Which symbols of a code the Listener depends on."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from repro.agents import Draw, Message
from repro.stopping import heed_stop


class Informativeness(NamedTuple):
    """Over the inputs that are understood. NaN is undefined."""

    l_eff: float
    rho_inf: float
    informative_position: float  # from 0, a message's first symbol, to 1, its last
    by_position: list[float]


def informative_symbols(
    code: Message,
    alphabet: int,
    understood: Callable[[Message], Tensor],
    draw: Draw,
    force_end: bool = True,
) -> tuple[Tensor, Tensor]:
    """For each input that is understood: which symbols matter, and how many it has."""
    choices = alphabet - 1
    offsets = 1 + draw.integers(choices - 1, *code.symbols.shape[1:])
    others = 1 + (code.symbols - 1 + offsets) % choices
    misled, counts = [], code.symbols.count_nonzero(2)
    for t in range(code.symbols.shape[2] - force_end):
        heed_stop()
        is_symbol = t < counts
        changed = code.symbols.clone()
        changed[..., t] = others[..., t].where(is_symbol, changed[..., t])
        misled.append(is_symbol & ~understood(code._replace(symbols=changed)))
    right = understood(code)
    return torch.stack(misled, dim=2)[right].cpu(), counts[right].cpu()


def summarise(informative: Tensor, symbols: Tensor) -> Informativeness:
    """
    >>> flags = torch.tensor([[0, 0, 0], [1, 0, 0], [0, 1, 1]]).bool()
    >>> found = summarise(flags, torch.tensor([0, 2, 3]))
    >>> round(found.rho_inf, 3), found.l_eff, found.informative_position, found.by_position
    (0.722, 1.0, 0.5, [0.5, 0.5, 1.0])
    """
    counts, positions = informative.sum(1).double(), torch.arange(informative.shape[1])
    relative = (positions / (symbols[:, None] - 1).double())[informative & (symbols[:, None] > 1)]
    reaching = (positions < symbols[:, None]).sum(0)
    return Informativeness(
        l_eff=_mean(counts),
        rho_inf=_mean((counts / symbols).where(symbols > 0, 1)),
        informative_position=_mean(relative),
        by_position=(informative.sum(0) / reaching).tolist(),
    )


def _mean(values: Tensor) -> float:
    return float(values.mean()) if len(values) else math.nan
