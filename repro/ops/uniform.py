"""Counter-based random numbers: a draw depends on a key, a step and a purpose, never on a state."""

import zlib
from collections.abc import Iterable

import torch
from torch import Tensor

from repro.files import digest
from repro.ops.native import Backend, extension

_WORD = 0xFFFFFFFF
# These purposes have their place as their number, in these methods of a game, or outside any.
# Renumbering them would change every published result.
_NUMBERED = {
    "episodes": ("play",),
    "symbols": ("play",),
    "pointing": ("play",),
    "weights": ("",),
    "split": ("",),
    "evaluation": ("evaluate",),
    "scrambling": ("evaluate", "measure"),
    "scenes": ("",),
}


def purpose_of(name: str, method: str = "", earlier_uses: int = 0) -> int:
    """Each use of randomness has its own stream.

    >>> purpose_of("symbols", "play"), purpose_of("symbols", "play", 1) > 7
    (1, True)
    """
    if not earlier_uses and method in _NUMBERED.get(name, ()):
        return list(_NUMBERED).index(name)
    return zlib.crc32(f"{name}/{method}/{earlier_uses}".encode()) | len(_NUMBERED)


def make_keys(identities: Iterable[object], device: torch.device | None = None) -> Tensor:
    """A key for each piece of plain data, as [R, 2]."""
    words = [divmod(int(digest(identity), 16), 1 << 32) for identity in identities]
    return torch.tensor(words, device=device)


def uniform(keys: Tensor, step: Tensor, purpose: int, count: int, backend: Backend) -> Tensor:
    """[R, count] numbers in [0, 1), the same on every back end. `step` is an int64 scalar."""
    if backend == "reference":
        return uniform_reference(keys, step, purpose, count)
    numbers = keys.new_empty((keys.shape[0], count), dtype=torch.float32)
    extension().uniform(keys=keys, step=step, purpose=purpose, out=numbers)
    return numbers


def uniform_reference(keys: Tensor, step: Tensor, purpose: int, count: int) -> Tensor:
    blocks = torch.arange((count + 3) // 4, device=keys.device).expand(len(keys), -1)
    counter = blocks, step & _WORD, step >> 32, torch.full_like(step, purpose)
    words = torch.stack(philox(counter, (keys[:, :1], keys[:, 1:])), dim=2)
    return (words.flatten(1)[:, :count] >> 8).float() * 2.0**-24


def philox(counter: tuple[Tensor, ...], key: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """Philox4x32-10 on 32-bit words held in int64. A product wraps, which keeps its bits right."""
    x0, x1, x2, x3 = counter
    k0, k1 = key
    for _ in range(10):
        product0, product1 = x0 * 0xD2511F53, x2 * 0xCD9E8D57
        x0, x1 = ((product1 >> 32) ^ x1 ^ k0) & _WORD, product1 & _WORD
        x2, x3 = ((product0 >> 32) ^ x3 ^ k1) & _WORD, product0 & _WORD
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return x0, x1, x2, x3
