"""A sender describes a picture, and a receiver picks another of its category."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from repro.agents import Affine, Choose, Compare, Draw, Receiver, Sender, SlowCopy
from repro.data import pictures
from repro.data.labelling import name_of
from repro.data.split import require_possible, warn_if_untestable
from repro.files import path_from
from repro.games.signaling import adversary
from repro.games.signaling.encoders import encoder_for
from repro.games.signaling.evaluation import draw_episodes, evaluate
from repro.games.signaling.objective import Objective, divergence
from repro.games.signaling.pretraining import Pretraining, pretraining_settings
from repro.games.signaling.settings import DESIGN, SignalingSettings
from repro.language.corpus import Corpus
from repro.train import Evaluation, Game, Need, RMSProp

log = logging.getLogger(__name__)

AGENTS = "sender", "receiver"


def agents_for(s: SignalingSettings) -> tuple[Sender, Receiver]:
    own, theirs = (encoder_for(s).requires_grad_(not s.frozen) for _ in AGENTS)
    sender = Sender(Affine(s.hidden, s.hidden, own, sets_c=True), s.alphabet, s.max_len, s.hidden)
    return sender, Receiver(Compare(theirs), s.alphabet, s.hidden)


class Signaling(Game):
    built_in, settings, best = "signaling", SignalingSettings, "ce"
    tallies: Tensor

    def __init__(self, s: Any, draw: Draw) -> None:
        super().__init__()
        self.s, self.world = s, s.source.world
        self.sender, self.receiver = agents_for(s)
        self.point, self.objective = Choose(), Objective(s)
        self.slow = SlowCopy(self.sender, s.kl_decay) if s.kl_weight else None

        self.split = s.draw_split(draw.seeds, s.category_frequencies == "zipf")
        self.meanings = torch.tensor(self.world.meanings)
        self.register_buffer("tallies", adversary.initial_tallies(len(self.meanings)))

    def prepare(self) -> None:
        weights = adversary.distractor_weights(self.tallies, self.s.adversarial, self.split.is_base)
        self.split.training.distractor_weights.copy_(weights)

    def optimiser(self) -> RMSProp:
        encoders = (self.get_submodule(f"{agent}.encoder") for agent in AGENTS)
        return RMSProp(self.s.gradient_clip, dict.fromkeys(encoders, self.s.encoder_rate_factor))

    def play(self, draw: Draw) -> dict[str, Tensor]:
        s = self.s
        shown = draw("episodes").episodes(self.split.training, s.batch_size, s.distractors)[1]
        originals = shown[..., 0].contiguous()
        message = self.sender(originals, draw("symbols"), keep_policy=self.slow is not None)
        scores = self.receiver(message, shown[..., 1:].contiguous())
        found: dict[str, Tensor] = self.objective(message, self.point(scores, draw("pointing"), 2))
        if self.slow is not None:
            slow = self.slow(originals, given=message.symbols, keep_policy=True)
            found["loss"] = found["loss"] + s.kl_weight * divergence(message.policy, slow.policy)
        return found

    def evaluate(self, draw: Draw) -> Evaluation:
        """Its episodes also teach the adversary."""
        s, split = self.s, self.split
        drawn = draw_episodes(split.evaluation, s.evaluation_episodes, s.distinct_target, draw)
        found = evaluate(self.sender, self.receiver, drawn, split.is_base, draw)
        adversary.update_tallies(
            self.tallies, drawn.categories, found.p_distractor, s.adversarial_decay
        )
        self.prepare()
        meanings = self.meanings[drawn.categories[..., 0]]
        return Evaluation(found.metrics._asdict(), meanings, found.messages, self.world.attributes)

    def measure(self, draw: Draw, evaluation: Evaluation) -> dict[str, float | None]:
        from repro.games.signaling.few_pictures import measure_by_picture  # slow to import
        from repro.games.signaling.measures import abbreviation, measure

        assert evaluation.meanings is not None
        assert evaluation.messages is not None
        corpus = Corpus.cut(evaluation.messages.symbols[0].cpu(), evaluation.meanings[0].cpu())
        found = measure(corpus, list(self.world.attributes))
        if self.s.pictures:
            agents, held_out = (self.sender, self.receiver), self.split.evaluation
            found |= measure_by_picture(*agents, held_out, self.s, draw)
        if self.s.category_frequencies == "zipf":
            number = {meaning: category for category, meaning in enumerate(self.world.meanings)}
            categories = [number[tuple(meaning)] for meaning in corpus.meanings.tolist()]
            weights = self.split.training.target_weights[0].double().cpu().numpy()
            found |= abbreviation(corpus, torch.tensor(categories).numpy(), weights)
        return found

    @classmethod
    def key(cls, settings: SignalingSettings, seed: int) -> object:
        return [seed, [getattr(settings, name) for name in DESIGN]]

    @classmethod
    def stand_in(cls, settings: SignalingSettings) -> tuple[dict[str, object], int]:
        return settings.with_few_pictures()

    @classmethod
    def needs(cls, settings: SignalingSettings, seed: int) -> dict[str, Need]:
        return {
            f"{agent}.encoder": Need(
                Pretraining, pretraining_settings(settings, agent), seed, "encoder"
            )
            for agent in (() if settings.pretraining == "none" else AGENTS)
        }

    @classmethod
    def resolve(
        cls, cells: Sequence[SignalingSettings], folder_of: Callable[[str], Path]
    ) -> list[SignalingSettings]:
        found: dict[str, dict[str, object]] = {"": {}}
        for written in dict.fromkeys(cell.pictures for cell in cells if cell.pictures):
            path = path_from(folder_of("pictures"), written).resolve()
            collected = pictures.Collected.read(path)
            log.info("%s has %s", path, collected.world.description)
            name = f"{name_of(path)}@{collected.name}"
            found[written] = {"pictures": name, "pictures_path": str(path)}
        version = {"pictures_version": pictures.VERSION}
        cells = [cell.model_copy(update=found[cell.pictures] | version) for cell in cells]
        for s in {(c.source, c.split, c.resolution, c.distinct_target): c for c in cells}.values():
            pictures.bytes_of(s.source, s.resolution)
            if s.pictures:
                require_possible(s.source.world, s.split, s.distinct_target)
                if s.distinct_target:
                    warn_if_untestable(s.source.world, s.split)
                pictures.cached_pictures(s.source, s.resolution)  # which names unreadable files
        return cells
