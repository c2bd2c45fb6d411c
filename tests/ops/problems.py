"""Random inputs for the ops."""

import pytest
import torch
from hypothesis import strategies
from repro.ops.listen import Listener
from repro.ops.speak import Speaker

from repro.ops.selfcheck import Sizes

at_study_sizes = pytest.mark.parametrize(
    "sizes",
    [
        Sizes(runs=1, batch=1, max_len=1, hidden=1, alphabet=2),
        Sizes(runs=3, batch=37, max_len=10, hidden=50, alphabet=17),
        Sizes(runs=2, batch=7, max_len=30, hidden=100, alphabet=40),
        Sizes(runs=1, batch=5, max_len=3, hidden=600, alphabet=1000),
        Sizes(runs=1, batch=2, max_len=2, hidden=800, alphabet=1024),
    ],
    ids=lambda sizes: "-".join(map(str, sizes)),
)

odd_sizes = strategies.builds(
    Sizes,
    runs=strategies.integers(1, 3),
    batch=strategies.integers(1, 40),
    max_len=strategies.integers(1, 7),
    hidden=strategies.integers(1, 70),
    alphabet=strategies.integers(1, 35),
)


class Problem:
    def __init__(self, sizes, device="cpu"):
        R, B, T, H, V = sizes
        self.max_len, self._device, self._runs = T, device, R
        self._generator = torch.Generator().manual_seed(sum(sizes))
        self.h0, self.c0 = self.normal(B, H), self.normal(B, H)
        scale = H**-0.5
        self.speaker = Speaker(
            self.normal(V + 1, 4 * H),
            self.normal(H, 4 * H, scale=scale),
            self.normal(H, V, scale=3 * scale),
            self.normal(V),
        )
        self.listener = Listener(self.normal(V, 4 * H), self.normal(H, 4 * H, scale=scale))
        self.uniforms = torch.rand(R, B, T, generator=self._generator).to(device)
        self.lengths = torch.randint(1, T + 1, (R, B), generator=self._generator).to(device)
        self.symbols = torch.randint(V, (R, B, T), generator=self._generator).to(device)
        self.past_end = torch.arange(T, device=device) >= self.lengths[..., None]
        # Ragged messages, with junk after their end marks.
        is_end = torch.arange(T, device=device) == self.lengths[..., None]
        self.given = self.symbols.masked_fill(is_end, 0)

    def normal(self, *shape, scale=1.0):
        values = torch.randn(self._runs, *shape, generator=self._generator) * scale
        return values.to(self._device).requires_grad_()


def gradients(outputs, inputs):
    """Of a fixed random mixture of the outputs."""
    generator = torch.Generator().manual_seed(1)
    loss = sum((x * torch.randn(x.shape, generator=generator).to(x.device)).sum() for x in outputs)
    return torch.autograd.grad(loss, list(inputs), materialize_grads=True)


def assert_close(actual, expected):
    for index, (a, e) in enumerate(zip(actual, expected, strict=True)):
        scale = max(1, e.abs().max().item()) if e.numel() else 1
        torch.testing.assert_close(
            a.cpu(), e.cpu(), rtol=0, atol=2e-5 * scale, msg=lambda text, i=index: f"[{i}] {text}"
        )


def assert_repeated(first, second, backend):
    """Bit for bit, but for the reference on a GPU, whose gradients add up in no fixed order."""
    if backend == "reference" and first[0].is_cuda:
        assert_close(first, second)
    else:
        assert all(map(torch.equal, first, second))
