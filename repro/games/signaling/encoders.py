"""The two picture encoders, each with the decoder that pretrains it as an auto-encoder."""

import threading
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from repro.data.pictures import Source, load_pictures
from repro.games.signaling.settings import SignalingSettings
from repro.games.weights import Layout, Weight, Weights, linear, linear_layer, norm_layer
from repro.ops.backend import Engine

LEAK, NORM_EPSILON, NORM_MOMENTUM = 0.2, 1e-5, 0.1

_FLOATS_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 26}
_loading = threading.Lock()


@dataclass(frozen=True)
class Encoder(ABC):
    """`moments` [R, 2, channels] are batch norm's running means and variances, layer by layer."""

    hidden: int
    resolution: int

    @property
    @abstractmethod
    def norm_channels(self) -> list[int]: ...

    @abstractmethod
    def parts(self) -> dict[str, Weight]: ...

    @abstractmethod
    def decoder_parts(self) -> dict[str, Weight]: ...

    @abstractmethod
    def forward(self, weights: Weights, moments: Tensor, pixels: Tensor, training: bool) -> Tensor:
        """Arranged bytes [R, N, ...] to [R, N, H]. Training updates `moments`."""

    @abstractmethod
    def decode(self, weights: Weights, codes: Tensor) -> Tensor:
        """[R, N, H] to arranged pixels in [-1, 1]."""

    @abstractmethod
    def activation_bytes(self) -> int:
        """A generous estimate of the memory that training on one picture takes."""

    def arrange(self, pictures: Tensor) -> Tensor:
        """Put [N, rows, columns, 3] in the order that this encoder reads."""
        return pictures

    def identity(self) -> list[object]:
        return [type(self).__name__, *astuple(self)]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.parts())

    def initial_moments(self) -> Tensor:
        channels = sum(self.norm_channels)
        return torch.stack([torch.zeros(channels), torch.ones(channels)])

    def evaluate(
        self, flat: Tensor, moments: Tensor, pixels: Tensor, pictures: Tensor, engine: Engine
    ) -> Tensor:
        """Encode `pixels[pictures]` in evaluation mode, a few at a time."""
        weights = self.layout.unpack(flat)
        at_once = max(1, _FLOATS_AT_ONCE[pixels.device.type] // pixels[0].numel() // len(flat))
        with torch.no_grad():
            chunks = pictures.split(at_once, dim=1)
            return torch.cat([self.forward(weights, moments, pixels[i], False) for i in chunks], 1)


@dataclass(frozen=True)
class CompactEncoder(Encoder):
    """A 4 x 4 and a 2 x 2 convolution whose kernels equal their strides, then a linear map."""

    patch_channels: int
    block_channels: int

    @property
    def norm_channels(self) -> list[int]:
        return [self.block_channels]

    @property
    def _width(self) -> int:
        return (self.resolution // 8) ** 2 * self.block_channels

    def parts(self) -> dict[str, Weight]:
        # The order is that of csrc/games/signaling/encoder.h.
        block_inputs = 4 * self.patch_channels
        return {
            **linear_layer("patch", 48, self.patch_channels),
            "block": Weight((block_inputs, self.block_channels), block_inputs),
            **norm_layer("norm", self.block_channels),
            "out": Weight((self._width, self.hidden), self._width),
        }

    def decoder_parts(self) -> dict[str, Weight]:
        return {
            **linear_layer("out", self.hidden, self._width),
            **linear_layer("block", self.block_channels, 4 * self.patch_channels),
            **linear_layer("patch", self.patch_channels, 48),
        }

    def arrange(self, pictures: Tensor) -> Tensor:
        """By block, then patch, then pixel, so that each convolution is one matrix product."""
        blocks = self.resolution // 8
        nested = pictures.view(-1, blocks, 2, 4, blocks, 2, 4, 3)
        return nested.permute(0, 1, 4, 2, 5, 3, 6, 7).flatten(1)

    def forward(self, weights: Weights, moments: Tensor, pixels: Tensor, training: bool) -> Tensor:
        R, N, _ = pixels.shape
        x = functional.leaky_relu(linear(weights, "patch", pixels.view(R, -1, 48) / 255), LEAK)
        x = x.view(R, -1, 4 * self.patch_channels) @ weights["block"]
        if training:
            variance, mean = torch.var_mean(x, dim=1, correction=0)
            unbiased = variance * (x.shape[1] / (x.shape[1] - 1))
            moments.lerp_(torch.stack([mean, unbiased], dim=1).detach(), NORM_MOMENTUM)
        else:
            mean, variance = moments.unbind(1)
        gain = weights["norm.scale"] * (variance + NORM_EPSILON).rsqrt()
        x = torch.addcmul(weights["norm.shift"][:, None], x - mean[:, None], gain[:, None])
        return functional.leaky_relu(x, LEAK).view(R, N, -1) @ weights["out"]

    def decode(self, weights: Weights, codes: Tensor) -> Tensor:
        R, N, _ = codes.shape
        x = linear(weights, "out", codes).relu().view(R, -1, self.block_channels)
        x = linear(weights, "block", x).relu().view(R, -1, self.patch_channels)
        return linear(weights, "patch", x).tanh().view(R, N, -1)

    def activation_bytes(self) -> int:
        patches = (self.resolution // 4) ** 2
        return 4 * (patches * (2 * 48 + 4 * self.patch_channels) + 8 * self._width)

    def evaluate(
        self, flat: Tensor, moments: Tensor, pixels: Tensor, pictures: Tensor, engine: Engine
    ) -> Tensor:
        if not engine.native_cpu:
            return super().evaluate(flat, moments, pixels, pictures, engine)
        codes: Tensor = torch.ops.repro.encode(
            pixels, pictures, flat, moments, self.patch_channels, self.hidden
        )
        return codes


@dataclass(frozen=True)
class PaperEncoder(Encoder):
    """The authors' six convolutions. One run fills a GPU, so runs go through one by one."""

    @property
    def _widths(self) -> list[int]:
        return [3, *(self.hidden * 2**layer for layer in range(5)), self.hidden]

    @property
    def norm_channels(self) -> list[int]:
        return self._widths[2:-1]

    def parts(self) -> dict[str, Weight]:
        parts = {}
        for i, (inputs, outputs) in enumerate(pairwise(self._widths)):
            # Stored channels-last, as tensor cores read them.
            parts[f"conv{i}"] = Weight((outputs, 4, 4, inputs), 16 * inputs)
            if 0 < i < 5:
                parts |= norm_layer(f"norm{i}", outputs)
        return parts

    def decoder_parts(self) -> dict[str, Weight]:
        parts = {}
        for i, (inputs, outputs) in enumerate(pairwise(reversed(self._widths))):
            parts[f"conv{i}"] = Weight((outputs, 3, 3, inputs), 9 * inputs)
            if i < 5:
                parts |= norm_layer(f"norm{i}", outputs)
        return parts

    def forward(self, weights: Weights, moments: Tensor, pixels: Tensor, training: bool) -> Tensor:
        codes = []
        for run, pictures in enumerate(pixels):
            running = moments[run].split(self.norm_channels, dim=1)
            x = _channels_first(pictures) / 255
            with _half_precision(x.device):
                for i in range(5):
                    kernel = _channels_first(weights[f"conv{i}"][run])
                    x = functional.conv2d(x, kernel, stride=2, padding=1)
                    if i > 0:
                        mean, variance = running[i - 1]
                        affine = weights[f"norm{i}.scale"][run], weights[f"norm{i}.shift"][run]
                        x = functional.batch_norm(x, mean, variance, *affine, training=training)
                    x = functional.leaky_relu(x, LEAK)
            # The last kernel covers the whole map: a plain product, kept in full precision.
            flat = x.permute(0, 2, 3, 1).flatten(1).float()
            codes.append(flat @ weights["conv5"][run].flatten(1).T)
        return torch.stack(codes)

    def decode(self, weights: Weights, codes: Tensor) -> Tensor:
        pictures = []
        for run, x in enumerate(codes[..., None, None]):
            with _half_precision(x.device):
                for i in range(6):
                    x = functional.interpolate(x, scale_factor=2 if i else 4)
                    kernel = _channels_first(weights[f"conv{i}"][run])
                    x = functional.conv2d(x, kernel, padding=1)
                    if i < 5:
                        affine = weights[f"norm{i}.scale"][run], weights[f"norm{i}.shift"][run]
                        x = functional.batch_norm(x, None, None, *affine, training=True).relu()
            pictures.append(x.float().tanh().permute(0, 2, 3, 1))
        return torch.stack(pictures)

    def activation_bytes(self) -> int:
        return 4 * 4 * sum(w * (128 >> i) ** 2 for i, w in enumerate(self._widths[:-1]))


def encoder_for(settings: SignalingSettings) -> Encoder:
    sizes = settings.hidden, settings.resolution
    if settings.encoder == "paper":
        return PaperEncoder(*sizes)
    return CompactEncoder(*sizes, settings.patch_channels, settings.block_channels)


def resident_pixels(encoder: Encoder, source: Source, device: torch.device) -> Tensor:
    """All pictures as arranged bytes on the device, shared by every cohort."""
    with _loading:
        return _resident_pixels(encoder, source, device)


@lru_cache(maxsize=1)
def _resident_pixels(encoder: Encoder, source: Source, device: torch.device) -> Tensor:
    return encoder.arrange(load_pictures(source, encoder.resolution, device))


def _channels_first(x: Tensor) -> Tensor:
    """The axis order that torch expects, over memory that stays channels-last."""
    return x.permute(0, 3, 1, 2)


def _half_precision(device: torch.device) -> torch.autocast:
    # The cache of cast weights would outlive a CUDA graph's capture.
    return torch.autocast(
        "cuda", torch.bfloat16, enabled=device.type == "cuda", cache_enabled=False
    )
