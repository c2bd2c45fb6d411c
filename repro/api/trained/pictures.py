"""The signaling game's agents, which are shown the caller's pictures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from repro.agents import Message
from repro.api.trained.modules import Agents, TrainedReceiver, TrainedSender, restore
from repro.data.images import read_image, square_pixels
from repro.errors import InputError
from repro.games.signaling.game import AGENTS, agents_for
from repro.train.run import Run

Picture = str | Path | Image.Image


class _Viewer(nn.Module):
    """An agent's encoder, taken off it."""

    def __init__(self, agent: Any, moments: Tensor, side: int) -> None:
        super().__init__()
        self.encoder, agent.encoder = agent.encoder, None
        self.encoder.moments, self.side = moments[None], side

    def forward(self, pictures: Any) -> Tensor:
        """[1, pictures, hidden]"""
        if isinstance(pictures, Picture) or len(pictures) == 0:
            raise InputError("give a list of one or more pictures")
        encoder, pixels = self.encoder, np.stack([*map(self._pixels, pictures)])
        arranged, shown = encoder.arrange(torch.from_numpy(pixels)), torch.arange(len(pixels))[None]
        codes: Tensor = encoder.encode(encoder.flat, encoder.moments, arranged, shown, False)
        return codes

    def _pixels(self, picture: Any) -> np.ndarray:
        if _is_bytes(picture):
            picture = Image.fromarray(np.asarray(picture))
        if isinstance(picture, Image.Image):
            return square_pixels(picture, self.side)
        if not isinstance(picture, str | Path):
            raise InputError("a picture is a path or a Pillow image, or bytes [height, width, 3]")
        return read_image(Path(picture), self.side)


class _Sender(TrainedSender):
    viewer: _Viewer

    def encode(self, inputs: Any) -> Tensor:
        return self.viewer.forward(inputs)


class _Receiver(TrainedReceiver):
    viewer: _Viewer

    def scores(self, message: Message, candidates: Any) -> Tensor:
        if candidates is None or isinstance(candidates, Picture) or len(candidates) == 0:
            raise InputError("this receiver needs a list of pictures, or one for each message")
        batch, is_shared = message.symbols.shape[1], isinstance(candidates[0], Picture)
        rows = [candidates] if is_shared or _is_bytes(candidates[0]) else candidates
        if len(rows) not in (1, batch) or len(set(map(len, rows))) > 1:
            raise InputError(f"each of the {batch} messages needs as many pictures as the others")
        codes = self.viewer([picture for row in rows for picture in row])
        found: Tensor = self.part(
            message, codes.unflatten(1, (len(rows), -1)).expand(1, batch, -1, -1)
        )
        return found


def _is_bytes(picture: Any) -> bool:
    is_array = isinstance(picture, Tensor | np.ndarray)
    return is_array and picture.shape[2:] == (3,) and np.asarray(picture).dtype == np.uint8


def agents_of(run: Run, weights: Mapping[str, Tensor]) -> Agents:
    s = run.settings
    parts = zip(agents_for(s), AGENTS, strict=True)
    speaker, listener = (restore(*own, weights, s.precision) for own in parts)
    sender, receiver = _Sender(speaker), _Receiver(listener, s.alphabet, s.max_len)
    sender.viewer = _Viewer(speaker, weights["sender.encoder.moments"], s.resolution)
    receiver.viewer = _Viewer(listener, weights["receiver.encoder.moments"], s.resolution)
    return Agents([sender], [receiver])
