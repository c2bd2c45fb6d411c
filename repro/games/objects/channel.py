"""What happens to a message on its way, and where a relaxed one ends."""

import torch
from torch import Tensor

from repro.agents import Draw, Message


def with_noise(message: Message, alphabet: int, noise: Tensor, draw: Draw) -> Message:
    """Each symbol becomes another with probability `noise`. End marks are safe."""
    symbols, shifts = message.symbols, _shifts(message.symbols, alphabet, noise, draw)
    heard = 1 + (symbols - 1 + shifts) % (alphabet - 1)
    return message._replace(symbols=heard.where(symbols > 0, 0))


def mixtures_with_noise(mixtures: Tensor, noise: Tensor, draw: Draw) -> Tensor:
    """The same for relaxed samples, whose shares all move."""
    alphabet = mixtures.shape[3]
    symbols = torch.arange(alphabet, device=mixtures.device)
    sources = 1 + (symbols - 1 - _shifts(mixtures, alphabet, noise, draw)[..., None]) % (
        alphabet - 1
    )
    return mixtures.gather(3, sources.where(symbols > 0, 0))


def expected(costs: Tensor, ends: Tensor) -> Tensor:
    """Of [runs, batch, steps] each: the cost of ending at a step, and its chance once there."""
    *earlier, total = costs.unbind(2)
    for cost, end in reversed(list(zip(earlier, ends.unbind(2), strict=False))):
        total = total + end * (cost - total)
    return total


def _shifts(steps: Tensor, alphabet: int, noise: Tensor, draw: Draw) -> Tensor:
    shape = steps.shape[1:3]
    return (1 + draw.integers(alphabet - 2, *shape)) * (draw.uniform(*shape) < noise[..., None])
