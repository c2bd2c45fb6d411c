"""Pretrains an encoder once for each objective, seed and agent; that seed's runs share it."""

from typing import Any, Literal

import torch
from torch import Tensor

from repro.agents import Choose, Draw, Linear
from repro.games.signaling.encoders import decoder_for, encoder_for
from repro.games.signaling.settings import EncoderSettings, SignalingSettings
from repro.train import Game, PerRun, RMSProp


class PretrainingSettings(EncoderSettings):
    objective: Literal["autoencoder", "category", "feature"]
    agent: PerRun[str]


def pretraining_settings(s: SignalingSettings, agent: str) -> PretrainingSettings:
    steps = s.autoencoder_steps if s.pretraining == "autoencoder" else s.classifier_steps
    own = {"epochs": 1, "steps_per_epoch": steps, "learning_rate": s.pretraining_rate}
    shared = {name: getattr(s, name) for name in EncoderSettings.model_fields}
    whose = {"objective": s.pretraining, "agent": agent}
    return PretrainingSettings.model_validate(shared | own | whose)


class Pretraining(Game):
    """The paper's equations 2, 3 and 4, on training pictures."""

    built_in, settings = "signaling-pretraining", PretrainingSettings

    def __init__(self, s: Any, draw: Draw) -> None:
        super().__init__()
        self.s, world = s, s.source.world
        self.pool = s.draw_split(draw.seeds).training
        self.encoder = encoder_for(s)
        if s.objective == "autoencoder":
            self.decoder = decoder_for(s)
            return
        self.values, self.labels = [len(world.meanings)], torch.arange(len(world.meanings))[:, None]
        if s.objective == "feature":
            self.values = [len(values) for values in world.attributes.values()]
            self.labels = torch.tensor(world.meanings)
        self.head, self.choose = Linear(s.hidden, sum(self.values)), Choose()

    @classmethod
    def key(cls, settings: PretrainingSettings, seed: int) -> object:
        return [seed, settings.objective, settings.agent]

    @classmethod
    def stand_in(cls, settings: PretrainingSettings) -> tuple[dict[str, object], int]:
        return settings.with_few_pictures()

    def optimiser(self) -> RMSProp:
        return RMSProp()

    def play(self, draw: Draw) -> dict[str, Tensor]:
        categories, pictures = draw("episodes").episodes(self.pool, self.s.batch_size, 1)
        shown = pictures[..., 0].contiguous()
        codes = self.encoder(shown)
        if self.s.objective == "autoencoder":
            pixels = self.encoder.pixels.index_select(0, shown.view(-1)).view(*shown.shape, -1)
            return {"loss": (self.decoder(codes) - pixels / 255).square().sum(2)}
        logits = self.head(codes).split(self.values, dim=2)
        labels = self.labels[categories[..., 0]].split(1, dim=2)
        right = [self.choose(x).policy.gather(2, y) for x, y in zip(logits, labels, strict=True)]
        return {"loss": -torch.cat(right, dim=2).sum(2)}
