"""Evaluates a run's agents, greedily, on a fixed sample of its objects."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from repro.agents import Draw, Message, Part
from repro.data.objects.objects import Objects
from repro.games.objects.pool import Pool
from repro.games.objects.settings import ObjectsSettings
from repro.games.objects.split import Mask, evaluated
from repro.language.distances import similarity
from repro.stopping import heed_stop
from repro.train import Evaluation

if TYPE_CHECKING:
    from repro.games.objects.game import ObjectsGame

MOST_AGENTS = 16  # of each kind

_FEWEST_EPISODES = 1024  # where they are random, a small world's objects each have several
_CANDIDATES_AT_ONCE = 1 << 18


class Examiner(Part):
    """A held-out target has distractors from all objects; another, from those that train."""

    def __init__(
        self, s: ObjectsSettings, objects: Objects, held_out: Sequence[Mask], seeds: Sequence[int]
    ) -> None:
        super().__init__()
        samples = (
            evaluated(own, objects.frequencies, s.evaluation_objects, seed)
            for own, seed in zip(held_out, seeds, strict=True)
        )
        rows, stands_for = map(np.array, zip(*samples, strict=True))
        self.rows, self.stands_for = torch.from_numpy(rows), torch.from_numpy(stands_for)
        self.is_held_out = torch.from_numpy(np.take_along_axis(np.array(held_out), rows, axis=1))
        self.trained = self.stands_for * ~self.is_held_out
        self.everything = Pool(s, objects, [np.ones_like(held_out[0])] * len(seeds))
        self.places: list[Tensor] = []
        self.rounds = math.ceil(_FEWEST_EPISODES / rows.shape[1])
        self.has_quantities, self.shares = bool(objects.schema.width), None
        if objects.frequencies is not None:
            self.shares = torch.from_numpy(objects.frequencies[rows]) * self.trained
        self.labels, meanings = _meanings(objects, rows)
        self.meanings = torch.from_numpy(meanings)

    def evaluate(self, game: "ObjectsGame", draw: Draw) -> Evaluation:
        """In a population each agent has one partner, and the first sender's language is kept."""
        s, messages = game.s, self._messages(game)
        pairs = range(min(max(s.senders, s.receivers), MOST_AGENTS))
        each = [
            self._successes(game, messages[i % s.senders], i % s.receivers, draw) for i in pairs
        ]
        successes = torch.stack(each).mean(0)
        lengths = torch.stack([message.lengths for message in messages]).double().mean(0)
        metrics = {
            "accuracy": _mean(successes, self.trained),
            "held_out_accuracy": _mean(successes, self.stands_for - self.trained),
            "length": _mean(lengths, self.stands_for),
        }
        if self.shares is not None:
            metrics["weighted_accuracy"] = _mean(successes, self.shares)
            metrics["weighted_length"] = _mean(lengths, self.shares)
        features = game.world.features(self.rows)[..., :-1] if self.has_quantities else None
        return Evaluation(metrics, self.meanings, messages[0], self.labels, features=features)

    def cross_play(self, game: "ObjectsGame", draw: Draw) -> dict[str, Any]:
        if game.s.senders == game.s.receivers == 1:
            return {}
        messages, receivers = self._messages(game), range(min(game.s.receivers, MOST_AGENTS))
        accuracies = [
            float(_mean(self._successes(game, message, receiver, draw), self.trained))
            for message, receiver in itertools.product(messages, receivers)
        ]
        codes = [message.symbols[0].cpu().numpy() for message in messages]
        alike = [similarity(*pair) for pair in itertools.combinations(codes, 2)]
        return {
            "cross_play": np.mean(accuracies),
            "worst_cross_play": min(accuracies),
            "similarity": np.mean(alike) if alike else None,
            **{
                f"cross_play/{n}": row
                for n, row in enumerate(np.reshape(accuracies, (len(codes), -1)))
            },
        }

    def _messages(self, game: "ObjectsGame") -> list[Message]:
        inputs, count = game.world.inputs(self.rows), min(game.s.senders, MOST_AGENTS)
        return [game.senders.seat(member)(inputs) for member in range(count)]

    def _successes(
        self, game: "ObjectsGame", message: Message, receiver: int, draw: Draw
    ) -> Tensor:
        """[runs, objects]"""
        heed_stop()
        pools, count = (game.pool, self.everything), self.rows.shape[1]
        if not self.places:  # any place stands in for an object that a pool lacks
            self.places = [p.places_of(self.rows).minimum(p.sizes - 1) for p in pools]
        rounds = self.rounds if game.pool.distractors else 1
        order = torch.arange(count, device=self.rows.device).repeat(rounds)
        listener, found = game.receivers.seat(receiver), []
        for some in order.split(max(1, _CANDIDATES_AT_ONCE // (1 + game.pool.distractors))):
            trained, unseen = (
                pool.episodes(places[:, some], draw)[1]
                for pool, places in zip(pools, self.places, strict=True)
            )
            shown = unseen.where(self.is_held_out[:, some, None], trained)
            said = Message(*(field[:, some] for field in message[:4]))
            found.append(game.hear(said, listener, shown, draw)[1])
        return torch.cat(found, dim=1).view(-1, rounds, count).double().mean(1)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1) / weights.sum(1)


def _meanings(objects: Objects, rows: np.ndarray) -> tuple[Mapping[str, Any], np.ndarray]:
    """What the lexicon calls an object: its categories, or its class, or its name."""
    if objects.schema.categories:
        return objects.schema.categories, objects.codes[rows]
    if objects.classes is not None:
        return {"class": objects.schema.classes}, objects.classes[rows, None]
    names = range(1, len(objects.codes) + 1) if objects.names is None else objects.names
    return {"object": names}, rows[..., None]
