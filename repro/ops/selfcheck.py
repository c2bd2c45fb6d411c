"""Compares the native ops with the reference on a small, odd-shaped problem."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.episodes import Population, sample_episodes
from repro.ops.listen import Listener, listen
from repro.ops.native import Backend, check_faults
from repro.ops.speak import Speaker, speak
from repro.ops.uniform import uniform

TOLERANCE = 1e-3  # of a result's largest value; rounding gives about 1e-6


class Sizes(NamedTuple):
    runs: int
    batch: int
    max_len: int
    hidden: int
    alphabet: int


# The second is wide enough for CUDA's narrow tiles.
_PROBLEMS = Sizes(2, 19, 5, 21, 6), Sizes(1, 5, 3, 130, 19)


def disagreements(device: torch.device) -> list[str]:
    """The names of the results in which the native ops differ from the reference."""
    found = []
    with torch.enable_grad():
        for sizes in _PROBLEMS:
            native = dict(_results(sizes, device, "native"))
            for name, expected in _results(sizes, torch.device("cpu"), "reference"):
                if not agree(native[name].cpu(), expected):
                    found.append(name)
    check_faults(device)
    return sorted(set(found))


def agree(actual: Tensor, expected: Tensor) -> bool:
    if not expected.is_floating_point():
        return torch.equal(actual, expected)
    return bool(((actual - expected).abs() <= TOLERANCE * expected.abs().max()).all())


def _results(sizes: Sizes, device: torch.device, backend: Backend) -> Iterator[tuple[str, Tensor]]:
    R, B, T, H, V = sizes
    generator = torch.Generator().manual_seed(0)

    def weight(*shape: int) -> Tensor:
        return (torch.randn(R, *shape, generator=generator) * 0.3).to(device).requires_grad_()

    def gradients(op: str, loss: Tensor, inputs: Sequence[Tensor]) -> Iterator[tuple[str, Tensor]]:
        for index, gradient in enumerate(torch.autograd.grad(loss, list(inputs))):
            yield f"{op}'s gradient {index}", gradient

    keys, step = torch.arange(2 * R, device=device).view(R, 2), torch.tensor(7, device=device)
    uniforms = uniform(keys, step, 1, B * T, backend).view(R, B, T)
    yield "uniform", uniforms

    members = torch.arange(R * V * 3, dtype=torch.int32, device=device).view(R, V, 3)
    weights = weight(V).detach().abs(), weight(V, V).detach().abs()
    population = Population(*weights, members, members[..., 0] % 2 + 2)
    yield "sample_episodes", sample_episodes(keys, step, 0, population, B, 2, backend).pictures

    h0, c0 = weight(B, H), weight(B, H)
    speaker = Speaker(weight(V + 1, 4 * H), weight(H, 4 * H), weight(H, V), weight(V))
    speech = speak(h0, c0, speaker, T, backend, uniforms=uniforms, keep_logits=True)
    yield from ((f"speak's {name}", value) for name, value in speech._asdict().items())
    loss = (speech.log_prob * weight(B) + speech.entropy * weight(B)).sum()
    yield from gradients("speak", loss, [h0, c0, *speaker])

    with torch.no_grad():
        greedy = speak(h0, c0, speaker, T, backend)
    yield "speak's argmax", greedy.symbols

    listener = Listener(weight(V, 4 * H), weight(H, 4 * H))
    states = listen(speech.symbols, speech.lengths, listener, backend)
    yield "listen", states
    yield from gradients("listen", (states * weight(B, H)).sum(), listener)
