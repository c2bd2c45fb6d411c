"""The authors' six convolutions, and their decoder. One run fills a GPU, so runs go one by one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from repro.agents import Layer, PictureEncoder, Weight
from repro.ops.encode import LEAK
from repro.ops.layout import norm_weights
from repro.ops.precision import product, rounded


class PaperEncoder(PictureEncoder):
    def __init__(self, pictures: Callable[[], Tensor], widths: Sequence[int], tanh: bool) -> None:
        weights = _stack(widths, 4, range(1, 5))
        super().__init__(weights, pictures, widths[-1], sum(widths[2:-1]), tanh)
        self._norm_channels = list(widths[2:-1])

    def encode(
        self, flat: Tensor, moments: Tensor, pixels: Tensor, pictures: Tensor, training: bool
    ) -> Tensor:
        codes = []
        for run, weights in enumerate(_each_run(self, flat)):
            running = moments[run].split(self._norm_channels, dim=1)
            x = _scaled(pixels[pictures[run]])
            for i in range(5):
                x = _convolve(x, weights[f"conv{i}"], 2, self.precision)
                if i > 0:
                    x = _normalise(x, weights, f"norm{i}", running[i - 1], training)
                x = functional.leaky_relu(x, LEAK)
            # The last kernel covers the whole map, which makes it a plain product.
            x = x.permute(0, 2, 3, 1)[..., : weights["conv5"].shape[3]].flatten(1).float()
            last = weights["conv5"].flatten(1).T
            sums = product(x[None], last[None], self.precision)
            codes.append(sums.tanh() if self.tanh else sums)
        return torch.cat(codes)


class PaperDecoder(Layer):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(_stack(widths[::-1], 3, range(5)))

    def forward(self, codes: Tensor) -> Tensor:
        pictures = []
        for x, weights in zip(codes[..., None, None], _each_run(self, self.flat), strict=True):
            for i in range(6):
                x = functional.interpolate(x, scale_factor=2 if i else 4)
                x = _convolve(x, weights[f"conv{i}"], 1, self.precision)
                if i < 5:
                    x = _normalise(x, weights, f"norm{i}", None, training=True).relu()
            pictures.append(x[:, :3].float().tanh().permute(0, 2, 3, 1).flatten(1))
        return torch.stack(pictures)


def _stack(widths: Sequence[int], side: int, normalised: range) -> dict[str, Weight]:
    weights = {}
    for i, (inputs, outputs) in enumerate(pairwise(widths)):
        # Stored channels-last, as tensor cores read them.
        weights[f"conv{i}"] = Weight((outputs, side, side, inputs), side * side * inputs)
        if i in normalised:
            weights |= norm_weights(f"norm{i}", outputs)
    return weights


def _each_run(layer: Layer, flat: Tensor) -> Iterator[dict[str, Tensor]]:
    for row in flat.split(1):
        # A copy lies alike in memory wherever its run is in the cohort, and so rounds alike.
        own = row.clone() if flat.is_cpu else row
        yield {name: weight.squeeze(0) for name, weight in layer.layout.unpack(own).items()}


def _padding(x: Tensor, channels: int) -> int:
    """Tensor cores take channels by eights, so on a GPU each map has some that stay zero."""
    return -channels % 8 if x.is_cuda else 0


def _scaled(pixels: Tensor) -> Tensor:
    if not (extra := _padding(pixels, 3)):
        return _channels_first(pixels) / 255
    kind = torch.bfloat16 if pixels.is_cuda else torch.float32
    x = pixels.new_zeros((*pixels.shape[:3], 3 + extra), dtype=kind)
    torch.div(pixels, 255, out=x[..., :3])  # one pass scales, rounds and places them
    return _channels_first(x)


def _normalise(
    x: Tensor, weights: Mapping[str, Tensor], name: str, running: Tensor | None, training: bool
) -> Tensor:
    """`running` is the mean and the variance."""
    scale, shift, moments = weights[f"{name}.scale"], weights[f"{name}.shift"], running
    if extra := x.shape[1] - len(scale):
        scale, shift = (functional.pad(own, (0, extra)) for own in (scale, shift))
        moments = None if running is None else functional.pad(running, (0, extra))
    mean, variance = (None, None) if moments is None else moments
    y = functional.batch_norm(x, mean, variance, scale, shift, training=training)
    if extra and training and running is not None and moments is not None:
        running.copy_(moments[:, :-extra])
    return y


def _convolve(x: Tensor, kernel: Tensor, stride: int, precision: str) -> Tensor:
    """On a GPU it is always in bfloat16, which here rounds the result too."""
    extra = x.shape[1] - kernel.shape[3], _padding(x, len(kernel))
    if any(extra):
        kernel = functional.pad(kernel, (0, extra[0], 0, 0, 0, 0, 0, extra[1]))
    kernel = _channels_first(kernel)
    if x.is_cuda or (precision == "bfloat16" and _has_bfloat16()):
        y = functional.conv2d(x.bfloat16(), kernel.bfloat16(), stride=stride, padding=1)
        return y if x.is_cuda else y.float()
    if precision == "float32":
        return functional.conv2d(x, kernel, stride=stride, padding=1)
    x, kernel = rounded(x, gradient=True), rounded(kernel, gradient=True)
    return rounded(functional.conv2d(x, kernel, stride=stride, padding=1), gradient=True)


def _has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def _channels_first(x: Tensor) -> Tensor:
    """The axis order that torch expects, over memory that stays channels-last."""
    return x.permute(0, 3, 1, 2)
