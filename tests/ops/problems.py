"""Random inputs for the ops."""

from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import strategies

from repro.ops.cells import recurrent_weights
from repro.ops.layout import Layout, Spec, affine_weights

KERNEL_TESTS = [
    Path(__file__).with_name(f"test_{ops}.py")
    for ops in ("send", "receive", "layers", "draws", "elementwise", "mixtures", "rows", "wide")
]
CELLS, PRECISIONS = ("lstm", "gru", "rnn"), ("float32", "bfloat16")
BACKENDS = pytest.mark.parametrize("backend", ["native", "reference"])
EACH_CELL = pytest.mark.parametrize("cell", CELLS)
EACH_PRECISION = pytest.mark.parametrize("precision", PRECISIONS)


class Sizes(NamedTuple):
    runs: int
    batch: int
    max_len: int
    hidden: int
    alphabet: int
    cell: str = "lstm"
    precision: str = "float32"


SMALL = Sizes(runs=2, batch=21, max_len=5, hidden=9, alphabet=4)

at_study_sizes = pytest.mark.parametrize(
    "sizes",
    [
        Sizes(1, 1, 1, 1, 2),
        Sizes(3, 37, 10, 50, 17),
        Sizes(3, 37, 10, 50, 17, precision="bfloat16"),
        Sizes(2, 7, 30, 100, 40),
        Sizes(2, 1100, 4, 5, 3, "gru"),  # in several parts, whose messages share prefixes
        Sizes(1, 5, 3, 600, 1000, precision="bfloat16"),
        Sizes(1, 2, 2, 800, 1024),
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
    cell=strategies.sampled_from(CELLS),
    precision=strategies.sampled_from(PRECISIONS),
)


class Problem:
    VALUES = 3, 1, 18  # of three attributes

    def __init__(self, sizes, device="cpu"):
        R, B, T, _, V = sizes[:5]
        self.sizes, self._device = sizes, device
        self._generator = torch.Generator().manual_seed(sum(sizes[:5]))
        self.uniforms = torch.rand(R, B, T, generator=self._generator).to(device)
        self.lengths, self.symbols = self.integers(T, B) + 1, self.integers(V, B, T)
        self.objects = torch.stack([self.integers(n, B) for n in self.VALUES], dim=2)
        self.past_end = torch.arange(T, device=device) >= self.lengths[..., None]
        # Ragged messages, with junk after their end marks.
        is_end = torch.arange(T, device=device) == self.lengths[..., None]
        self.given = self.symbols.masked_fill(is_end, 0)

    def normal(self, *shape):
        values = torch.randn(self.sizes.runs, *shape, generator=self._generator)
        return values.to(self._device).requires_grad_()

    def integers(self, limit, *shape):
        values = torch.randint(limit, (self.sizes.runs, *shape), generator=self._generator)
        return values.to(self._device)

    def layer(self, weights, backend):
        layout = Layout(weights)
        uniforms = torch.rand(self.sizes.runs, layout.size, generator=self._generator)
        flat = layout.initial(uniforms) * 1.5 + (uniforms - 0.5) / 50
        spec = Spec(layout, backend, self.sizes.precision, self.sizes.cell)
        return flat.to(self._device).requires_grad_(), spec

    def sender(self, backend, start=None):
        H, V = self.sizes[3:5]
        weights = recurrent_weights(V + 1, 7, H, self.sizes.cell) | affine_weights("out", H, V)
        return self.layer((start or {}) | weights, backend)

    def receiver(self, backend):
        H, V = self.sizes[3:5]
        weights = recurrent_weights(V, 7, H, self.sizes.cell)
        return self.layer(weights | affine_weights("out", H, sum(self.VALUES)), backend)


def gradients(outputs, inputs):
    """Of a fixed random mixture of the outputs."""
    generator = torch.Generator().manual_seed(1)
    loss = sum((x * torch.randn(x.shape, generator=generator).to(x.device)).sum() for x in outputs)
    return torch.autograd.grad(loss, list(inputs), materialize_grads=True)


def by_weight(gradient, spec):
    """So that a small weight's error cannot hide behind a large one's."""
    return spec.layout.unpack(gradient).values()


def assert_close(actual, expected, precision="float32"):
    """In bfloat16 a last bit in float32 can tip a rounding, which is 0.4% of an operand."""
    share = {"float32": 2e-5, "bfloat16": 1.5e-2}[precision]
    for index, (a, e) in enumerate(zip(actual, expected, strict=True)):
        allowed = share * max(1, e.abs().max().item()) * e.is_floating_point()
        torch.testing.assert_close(
            a.cpu(), e.cpu(), rtol=0, atol=allowed, msg=lambda text, i=index: f"[{i}] {text}"
        )


def assert_agrees(results, sizes, device, **options):
    """`results(problem, backend)` gives tensors."""
    found = results(Problem(sizes, device), "native", **options)
    assert_close(found, results(Problem(sizes), "reference", **options), sizes.precision)


def assert_repeated(first, second, backend="native"):
    """Bit for bit, but for the reference on a GPU, whose gradients add up in no fixed order."""
    if backend == "reference" and first[0].is_cuda:
        assert_close(first, second)
    else:
        assert all(torch.equal(a, b) for a, b in zip(first, second, strict=True))
