"""A trained sender and receiver of the signaling game."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from repro.data.images import read_image, square_pixels
from repro.errors import InputError
from repro.games.lstm import hear
from repro.games.signaling.agents import describe, score
from repro.games.signaling.encoders import encoder_for
from repro.games.signaling.settings import SignalingSettings
from repro.games.weights import Weights, under
from repro.ops.speak import END
from repro.records.checkpoint import read_arrays
from repro.records.record import read_record
from repro.records.store import Store

Picture = str | Path | Image.Image


class Agents:
    """At the run's reported epoch, on the CPU. A message is its symbols, without the end mark."""

    def __init__(self, settings: SignalingSettings, weights: Weights) -> None:
        self._settings, self._encoder = settings, encoder_for(settings)
        self._sender, self._receiver = under("sender", weights), under("receiver", weights)

    def describe(self, picture: Picture) -> list[int]:
        """The sender's likeliest symbol at each step, as in evaluation."""
        seen = self._see(self._sender, [picture])
        symbols = describe(self._sender, seen, self._settings.max_len, "reference").symbols
        return [symbol for symbol in symbols[0, 0].tolist() if symbol != END]

    def choose(self, message: Sequence[int], pictures: Sequence[Picture]) -> list[float]:
        """The receiver's probability for each picture."""
        s = self._settings
        if len(message) > s.max_len or not all(
            symbol in range(1, s.alphabet) for symbol in message
        ):
            raise InputError(
                f"a message is a list of up to {s.max_len} symbols, each from 1 to {s.symbols}"
            )
        if isinstance(pictures, str) or len(pictures) == 0:
            raise InputError("choose takes a list of one or more pictures")
        steps = torch.tensor([[[*message, END][: s.max_len]]])
        heard = hear(self._receiver, steps, torch.tensor([[steps.shape[2]]]), "reference")
        return score(heard, self._see(self._receiver, pictures)[None]).flatten().softmax(0).tolist()

    def _see(self, agent: Weights, pictures: Sequence[Picture]) -> Tensor:
        if not all(isinstance(picture, Picture) for picture in pictures):
            raise InputError("a picture is a path or a Pillow image")
        side = self._settings.resolution
        pixels = [
            square_pixels(p, side) if isinstance(p, Image.Image) else read_image(Path(p), side)
            for p in pictures
        ]
        arranged = self._encoder.arrange(torch.from_numpy(np.stack(pixels)))[None]
        encoder = under("encoder", agent)
        return self._encoder.forward(encoder, encoder["moments"], arranged, training=False)


def load_agents(folder: str | Path, run_id: str) -> Agents:
    """`folder` is a study's, and `run_id` is from the `id` column of its runs."""
    store = Store(Path(folder))
    if not store.is_finished(run_id):
        raise InputError(f"there is no run {run_id} in {folder}")
    record, path = read_record(store.record_path(run_id)), store.weights_path(run_id)
    if record.game != "signaling":
        raise InputError(f"run {run_id} is of the {record.game} game, which has no pictures")
    if not path.exists():
        raise InputError(f"{path} is missing: a record holds no weights, so train the run again")
    weights = {name: torch.from_numpy(array)[None] for name, array in read_arrays(path, {}).items()}
    return Agents(SignalingSettings.model_validate(record.settings), weights)
