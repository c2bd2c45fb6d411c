"""A sender describes an object, and a receiver reconstructs it or picks it out."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from repro.agents import Baseline, Draw, Message, Population
from repro.games.objects import channel
from repro.games.objects.agents import Listener, World, sender_for
from repro.games.objects.examiner import Examiner
from repro.games.objects.pool import Pool
from repro.games.objects.resolving import resolved
from repro.games.objects.schedule import all_epochs, moment_of
from repro.games.objects.settings import ObjectsSettings
from repro.games.objects.split import held_out_by
from repro.train import Evaluation, Game, Need


class ObjectsGame(Game):
    built_in, settings = "objects", ObjectsSettings
    epoch: Tensor
    temperature: Tensor
    lessons: Tensor
    shortfall: Tensor

    def __init__(self, s: Any, draw: Draw) -> None:
        super().__init__()
        self.s, objects = s, s.objects
        self.about, self.is_noisy = objects.schema.model_dump_json(), bool(s.noise.any())
        self.senders = Population(sender_for(s, objects.schema), s.senders)
        self.receivers = Population(Listener(s, objects.schema), s.receivers)
        self.senders.requires_grad_(not s.teacher_epochs)
        self.world, self.baseline = World(s, objects), Baseline(s.baseline_window or None)

        held_out = [held_out_by(s, objects, seed) for seed in draw.seeds]
        self.pool = Pool(s, objects, [~own for own in held_out])
        self.examiner = Examiner(s, objects, held_out, draw.seeds)
        self.steps = torch.arange(1.0, s.max_len + 1)
        self.register_buffer("epoch", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("shortfall", torch.zeros(1, dtype=torch.float64))
        self.register_buffer("temperature", torch.ones(1))
        if s.generations > 1 and not s.teacher_epochs:
            self.elders = Population(sender_for(s, objects.schema), s.senders).requires_grad_(False)
            count = math.ceil(s.lessons * len(objects.codes))
            self.register_buffer("lessons", torch.zeros(count, dtype=torch.int64))

    def start_epoch(self, draw: Draw) -> None:
        s, now = self.s, moment_of(self.s, int(draw.step))
        self.epoch.copy_(draw.step)
        cooled = s.temperature * s.temperature_decay.double() ** now.played
        self.temperature.copy_(cooled.maximum(s.min_temperature.minimum(s.temperature)))
        if now.is_birth:
            self.elders.copy_from(self.senders)
            self.senders.renew(draw("senders"))
            self.receivers.renew(draw("receivers"))
            self.lessons.copy_(self.pool.places(draw("lessons"), self.lessons.shape[1]))
        if now.to_reset is not None:
            self.receivers.renew(draw("receivers"), now.to_reset)

    def prepare(self) -> None:
        self.imitates = moment_of(self.s, int(self.epoch[0])).imitates

    def play(self, draw: Draw) -> dict[str, Tensor]:
        s = self.s
        sender, listener = self.senders.pick(draw("sender")), self.receivers.pick(draw("receiver"))
        if self.imitates:
            places = draw("objects").rows(self.lessons, s.batch_size)
        else:
            places = self.pool.places(draw("objects"), s.batch_size)
        rows, shown = self.pool.episodes(places, draw)
        inputs, is_given = self.world.inputs(rows), self.imitates or s.teacher_epochs
        if s.channel != "reinforce" and not is_given:
            hard = s.channel == "straight-through"
            mixtures = sender.gumbel(inputs, draw("symbols"), self.temperature, hard)
            return self._relaxed(mixtures, listener, shown, draw)

        teacher = self.elders.seat(self.senders.seated) if self.imitates else sender
        message = teacher(inputs, None if is_given else draw("symbols"))
        loss, accuracy = self.hear(message, listener, shown, draw)
        lengths = message.lengths.float()
        if self.imitates:
            loss = loss - sender(inputs, given=message.symbols).log_prob / lengths
        elif not is_given:
            advantage = self.baseline(loss.detach() + s.length_cost * lengths)
            loss = loss + advantage * message.log_prob - s.entropy * message.entropy / lengths
        return {"loss": loss, "accuracy": accuracy, "length": lengths}

    def hear(
        self, message: Message, listener: Listener, shown: Tensor, draw: Draw
    ) -> tuple[Tensor, Tensor]:
        """[runs, batch] costs and successes."""
        if self.is_noisy:
            message = channel.with_noise(message, self.s.full_alphabet, self.s.noise, draw("noise"))
        states = listener.reader.states(message).unsqueeze(2)
        cost, success = self.world.judge(listener, states, shown)
        return cost.squeeze(2), success.squeeze(2)

    def _relaxed(
        self, mixtures: Tensor, listener: Listener, shown: Tensor, draw: Draw
    ) -> dict[str, Tensor]:
        """A message may end at any step, so each has a guess, weighted by that chance."""
        s, ends = self.s, mixtures[..., 0]
        if self.is_noisy:
            mixtures = channel.mixtures_with_noise(mixtures, s.noise, draw("noise"))
        states = listener.reader.states(mixtures, every_position=not s.fixed_length)
        costs, successes = self.world.judge(
            listener, states.view(*ends.shape[:2], -1, states.shape[-1]), shown
        )
        lengths = self.steps[-costs.shape[2] :].expand_as(costs)
        return {
            "loss": channel.expected(costs + s.length_cost[..., None] * lengths, ends),
            "accuracy": channel.expected(successes, ends.detach()),
            "length": channel.expected(lengths, ends.detach()),
        }

    def evaluate(self, draw: Draw) -> Evaluation:
        found = self.examiner.evaluate(self, draw)
        self.shortfall += 1 - found.metrics["accuracy"][:, None]
        return found._replace(stop=found.metrics["accuracy"].float() > self.s.stop_accuracy[:, 0])

    def measure(self, draw: Draw, evaluation: Evaluation) -> dict[str, Any]:
        found = self.examiner.cross_play(self, draw)
        if self.s.teacher_epochs:  # an epoch after a stop counts as perfect
            found["learning_speed"] = 1 - float(self.shortfall) / self.s.epochs
        return found

    @classmethod
    def epochs(cls, settings: ObjectsSettings) -> int:
        return all_epochs(settings)

    @classmethod
    def key(cls, settings: ObjectsSettings, seed: int) -> object:
        return ["pupil", seed] if settings.teacher_epochs else seed

    @classmethod
    def needs(cls, settings: ObjectsSettings, seed: int) -> dict[str, Need]:
        """Receivers of any kind are taught the same language."""
        if not settings.teacher_epochs:
            return {}
        usual = {"teacher_epochs": 0, "teacher_steps": 0, "receiver_cell": "", "receiver_hidden": 0}
        steps = settings.teacher_steps or settings.steps_per_epoch
        teacher = settings.model_copy(
            update=usual | {"epochs": settings.teacher_epochs, "steps_per_epoch": steps}
        )
        return {"senders": Need(cls, teacher, seed, "senders")}

    @classmethod
    def resolve(
        cls, cells: Sequence[ObjectsSettings], folder_of: Callable[[str], Path]
    ) -> list[ObjectsSettings]:
        return resolved(cells, folder_of("data"))
