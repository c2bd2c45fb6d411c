"""A trained sender and receiver of the signaling game."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from repro.agents import Layer, Message
from repro.data.images import read_image, square_pixels
from repro.errors import InputError
from repro.games.signaling.game import AGENTS, agents_for
from repro.games.signaling.settings import SignalingSettings
from repro.ops.backend import Engine
from repro.ops.send import END
from repro.records.record import read_record
from repro.records.store import Store
from repro.train.journal import load_tensors

Picture = str | Path | Image.Image


class Agents:
    """At the run's reported epoch, on the CPU. A message is its symbols, without the end mark."""

    def __init__(self, settings: SignalingSettings, weights: Mapping[str, Tensor]) -> None:
        self._settings, engine = settings, Engine(torch.device("cpu"), "reference")
        agents: dict[str, Any] = dict(zip(AGENTS, agents_for(settings), strict=True))
        for name, layer in nn.ModuleDict(agents).named_modules():
            if isinstance(layer, Layer):
                own = (weights[f"{name}.{weight}"].flatten() for weight in layer.layout.weights)
                layer.flat = nn.Parameter(torch.cat(list(own))[None], requires_grad=False)
                Layer.bind(layer, 1, engine, settings.precision)  # which loads no pictures
        self._sender, self._receiver = agents.values()
        # The encoders are shown the caller's pictures, so they come off their agents.
        self._encoders = {name: agent.encoder for name, agent in agents.items()}
        self._moments = {name: weights[f"{name}.encoder.moments"][None] for name in agents}
        self._sender.encoder = self._receiver.encoder = None

    def describe(self, picture: Picture) -> list[int]:
        """The sender's likeliest symbol at each step, as in evaluation."""
        symbols = self._sender(self._see("sender", [picture])).symbols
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
        heard = Message(steps, torch.tensor([[steps.shape[2]]]), *torch.zeros(2, 1, 1))
        scores: Tensor = self._receiver(heard, self._see("receiver", pictures)[None])
        return scores.flatten().softmax(0).tolist()

    def _see(self, agent: str, pictures: Sequence[Picture]) -> Tensor:
        if not all(isinstance(picture, Picture) for picture in pictures):
            raise InputError("a picture is a path or a Pillow image")
        side = self._settings.resolution
        pixels = [
            square_pixels(p, side) if isinstance(p, Image.Image) else read_image(Path(p), side)
            for p in pictures
        ]
        encoder, shown = self._encoders[agent], torch.arange(len(pixels))[None]
        arranged = encoder.arrange(torch.from_numpy(np.stack(pixels)))
        codes: Tensor = encoder.encode(encoder.flat, self._moments[agent], arranged, shown, False)
        return codes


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
    return Agents(SignalingSettings.model_validate(record.settings), load_tensors(path))
