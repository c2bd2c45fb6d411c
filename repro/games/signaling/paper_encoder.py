"""The authors' six convolutions, and their decoder. One run fills a GPU, so runs go one by one."""

from collections.abc import Callable, Iterator, Sequence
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
            x = _channels_first(pixels[pictures[run]]) / 255
            for i in range(5):
                x = _convolve(x, weights[f"conv{i}"], 2, self.precision)
                if i > 0:
                    mean, variance = running[i - 1]
                    affine = weights[f"norm{i}.scale"], weights[f"norm{i}.shift"]
                    x = functional.batch_norm(x, mean, variance, *affine, training=training)
                x = functional.leaky_relu(x, LEAK)
            # The last kernel covers the whole map, which makes it a plain product.
            x, last = x.permute(0, 2, 3, 1).flatten(1).float(), weights["conv5"].flatten(1).T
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
                    affine = weights[f"norm{i}.scale"], weights[f"norm{i}.shift"]
                    x = functional.batch_norm(x, None, None, *affine, training=True).relu()
            pictures.append(x.float().tanh().permute(0, 2, 3, 1).flatten(1))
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


def _convolve(x: Tensor, kernel: Tensor, stride: int, precision: str) -> Tensor:
    """On a GPU it is always in bfloat16, which here rounds the result too."""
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
