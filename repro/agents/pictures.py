"""Encoders of a fixed set of pictures, which they are given by index."""

import zlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache

import torch
from torch import Tensor

from repro.agents.parts import Layer
from repro.errors import InputError
from repro.ops.backend import Engine
from repro.ops.encode import encode, encoder_weights, in_patch_order
from repro.ops.layout import Weight
from repro.settings import Precision

Pictures = Callable[[], Tensor]  # loads bytes [N, side, side, 3]; equal ones are loaded once

_BYTES_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 26}
_TABLES_KEPT = 8
_tables: OrderedDict[object, Tensor] = OrderedDict()


class PictureEncoder(Layer):
    """From indices [runs, ...] to [runs, ..., hidden]. A subclass gives `encode`.

    After `requires_grad_(False)` it is frozen whole, batch norm too.
    """

    moments: Tensor  # [runs, 2, channels] batch norm's running means and variances
    pixels: Tensor

    def __init__(
        self,
        weights: Mapping[str, Weight],
        pictures: Pictures,
        hidden: int,
        channels: int,
        tanh: bool,
    ) -> None:
        super().__init__(weights)
        self.pictures, self.hidden, self.tanh = pictures, hidden, tanh
        self.register_buffer("moments", torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self._table: tuple[Tensor, Tensor] | None = None  # codes, and where each run's begin

    @staticmethod
    def arrange(pictures: Tensor) -> Tensor:
        """Into the order that `encode` reads."""
        return pictures

    def encode(
        self, flat: Tensor, moments: Tensor, pixels: Tensor, pictures: Tensor, training: bool
    ) -> Tensor:
        """[runs, N, hidden] for indices [runs, N] into arranged `pixels`."""
        raise NotImplementedError

    def bind(self, runs: int, engine: Engine, precision: Precision) -> None:
        super().bind(runs, engine, precision)
        self.pixels = _resident(self.pictures, self.arrange, engine.device)

    def forward(self, pictures: Tensor) -> Tensor:
        flat = pictures.flatten(1)
        if self._table:
            codes = self._table[0].index_select(0, (flat + self._table[1]).view(-1))
        elif self.training:
            codes = self.encode(self.flat, self.moments, self.pixels, flat, True)
        else:
            codes = self._evaluate(self.flat, self.moments, flat)
        return codes.view(*pictures.shape, self.hidden)

    def freeze(self, blank: bool = False) -> None:
        """Encodes every picture once, and from then on looks it up. `blank` is only for timing."""
        count, device = len(self.pixels), self.pixels.device
        if blank:
            first = torch.zeros(self.runs, 1, dtype=torch.int64, device=device)
            self._table = torch.zeros(count, self.hidden, device=device), first
            return
        states = torch.cat([self.flat.detach(), self.moments.flatten(1)], dim=1).cpu().numpy()
        marks = [(zlib.crc32(row.data), zlib.adler32(row.data)) for row in states]
        distinct = list(dict.fromkeys(marks))
        tables = [self._table_of(marks.index(mark), mark) for mark in distinct]
        first = torch.tensor([[distinct.index(mark) * count] for mark in marks], device=device)
        self._table = torch.cat(tables) if len(tables) > 1 else tables[0], first

    def _table_of(self, run: int, mark: Hashable) -> Tensor:
        key = mark, type(self), self.tanh, self.pictures, self.engine, self.precision
        if key not in _tables:
            everything = torch.arange(len(self.pixels), device=self.pixels.device)[None]
            own = self.flat.detach()[run, None], self.moments[run, None]
            _tables[key] = self._evaluate(*own, everything)[0]
        _tables.move_to_end(key)
        while len(_tables) > _TABLES_KEPT:
            _tables.popitem(last=False)
        return _tables[key]

    def _evaluate(self, flat: Tensor, moments: Tensor, pictures: Tensor) -> Tensor:
        """A few pictures at a time, whose number does not depend on the cohort on a CPU."""
        bytes_each = self.pixels[0].numel() * (1 if flat.is_cpu else len(flat))
        chunks = pictures.split(max(1, _BYTES_AT_ONCE[flat.device.type] // bytes_each), dim=1)
        return torch.cat([self.encode(flat, moments, self.pixels, i, False) for i in chunks], dim=1)


class PatchEncoder(PictureEncoder):
    """A 4 x 4 and a 2 x 2 convolution with those strides, batch norm, and a linear map."""

    def __init__(
        self,
        pictures: Pictures,
        side: int,
        hidden: int,
        patch_channels: int = 16,
        block_channels: int = 32,
        tanh: bool = False,
    ) -> None:
        if side not in (8, 16, 32, 64, 128):
            raise InputError(f"a PatchEncoder's side is 8, 16, 32, 64 or 128, not {side}")
        weights = encoder_weights(side, patch_channels, block_channels, hidden)
        super().__init__(weights, pictures, hidden, block_channels, tanh)

    arrange = staticmethod(in_patch_order)

    def encode(
        self, flat: Tensor, moments: Tensor, pixels: Tensor, pictures: Tensor, training: bool
    ) -> Tensor:
        return encode(flat, moments, pixels, pictures, self.spec, training, self.tanh)


@lru_cache(maxsize=1)
def _resident(
    pictures: Pictures, arrange: Callable[[Tensor], Tensor], device: torch.device
) -> Tensor:
    pixels = arrange(pictures().to(device))
    # NumPy asks for huge pages, without which each picture that is drawn costs a page walk.
    return torch.from_numpy(pixels.numpy().copy()) if pixels.is_cpu else pixels
