"""The picture encoders, each with the decoder that pretrains it as an auto-encoder."""

from dataclasses import dataclass

import torch
from torch import Tensor

from repro.agents import Linear, Part, PatchEncoder, PictureEncoder
from repro.data.pictures import Source, load_pictures
from repro.games.signaling.paper_encoder import PaperDecoder, PaperEncoder
from repro.games.signaling.settings import EncoderSettings


@dataclass(frozen=True)
class Pictures:
    source: Source
    side: int

    def __call__(self) -> Tensor:
        return load_pictures(self.source, self.side, torch.device("cpu"))


def encoder_for(s: EncoderSettings) -> PictureEncoder:
    pictures, tanh = Pictures(s.source, s.resolution), s.encoder_activation == "tanh"
    if s.encoder != "compact":
        return PaperEncoder(pictures, _widths(s), tanh)
    return PatchEncoder(pictures, s.resolution, s.hidden, s.patch_channels, s.block_channels, tanh)


def decoder_for(s: EncoderSettings) -> Part:
    """From [R, N, H] to [R, N, bytes], which are in [-1, 1] and in the encoder's order."""
    return PatchDecoder(s) if s.encoder == "compact" else PaperDecoder(_widths(s))


def _widths(s: EncoderSettings) -> list[int]:
    growth = 1 if s.encoder == "narrow" else 2
    return [3, *(s.hidden * growth**layer for layer in range(5)), s.hidden]


class PatchDecoder(Part):
    def __init__(self, s: EncoderSettings) -> None:
        super().__init__()
        self.out = Linear(s.hidden, (s.resolution // 8) ** 2 * s.block_channels)
        self.block = Linear(s.block_channels, 4 * s.patch_channels)
        self.patch = Linear(s.patch_channels, 4 * 4 * 3)

    def forward(self, codes: Tensor) -> Tensor:
        x: Tensor = self.out(codes)
        for layer in self.block, self.patch:
            x = layer(x.relu().view(self.runs, -1, layer.inputs))
        return x.tanh().view(*codes.shape[:2], -1)
