"""Pretrains an encoder once for each objective, seed and agent; that seed's runs share it."""

import weakref
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn.functional import cross_entropy

from repro.data.pictures import Source
from repro.data.split import Rule, draw_split
from repro.errors import ReproError
from repro.files import digest
from repro.games.checkpoints import load_into, save_tensors
from repro.games.graph import Replayed
from repro.games.loop import drive
from repro.games.protocol import Stopped, Workshop
from repro.games.signaling.agents import AGENTS
from repro.games.signaling.cohort import EncoderState, SignalingRun
from repro.games.signaling.encoders import Encoder, encoder_for, resident_pixels
from repro.games.weights import Layout, Weights, linear, linear_layer, prefixed, rmsprop, under
from repro.ops.episodes import sample_episodes
from repro.ops.uniform import Purpose, make_keys
from repro.records.checkpoint import saved_step


@dataclass(frozen=True)
class Recipe:
    encoder: Encoder
    objective: str
    agent: str
    seed: int
    source: Source
    split: Rule
    steps: int
    batch_size: int
    rate: float

    @property
    def id(self) -> str:
        return digest(vars(self) | {"encoder": self.encoder.identity(), "source": self.source.name})


def recipes_for(run: SignalingRun) -> list[Recipe]:
    """The sender's and the receiver's, or none."""
    s = run.settings
    steps = s.autoencoder_steps if s.pretraining == "autoencoder" else s.classifier_steps
    schedule = s.source, s.split, steps, s.batch_size, s.pretraining_rate
    agents = () if s.pretraining == "none" else AGENTS
    return [Recipe(encoder_for(s), s.pretraining, agent, run.seed, *schedule) for agent in agents]


def pretrained_encoder(recipe: Recipe, workshop: Workshop) -> EncoderState:
    """Load it, after training it or waiting for whoever is."""
    path = workshop.store.encoder_path(recipe.id)
    while not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0.5):
                if not path.exists():
                    _pretrain(recipe, path, workshop)
        except Timeout:
            if workshop.stop.is_set():
                raise Stopped from None
    state = EncoderState(torch.empty(recipe.encoder.layout.size), recipe.encoder.initial_moments())
    load_into(path, state._asdict())
    return state


def _pretrain(recipe: Recipe, path: Path, workshop: Workshop) -> None:
    checkpoint = path.with_suffix(".checkpoint")
    training = Pretraining(recipe, checkpoint, workshop)
    workshop.on_steps(training.step)
    drive(training, workshop)
    state = training.encoder_state()
    if not state.weights.isfinite().all():
        raise ReproError(f"{recipe.objective} pretraining diverged; lower pretraining_rate")
    save_tensors(path, state._asdict(), training.step)
    checkpoint.unlink(missing_ok=True)


class Pretraining:
    def __init__(self, recipe: Recipe, checkpoint: Path, workshop: Workshop) -> None:
        encoder, device = recipe.encoder, workshop.engine.device
        self._recipe, self._checkpoint, self._backend = recipe, checkpoint, workshop.engine.backend
        self._keys = make_keys([[recipe.seed, recipe.objective, recipe.agent]], device)
        world = recipe.source.world
        self._pixels = resident_pixels(encoder, recipe.source, device)
        self._population = draw_split([recipe.seed], world, device, recipe.split).training
        self._meanings = torch.tensor(world.meanings, device=device)
        self._values = [len(values) for values in world.attributes.values()]

        if recipe.objective == "autoencoder":
            head = prefixed("decoder", encoder.decoder_parts())
        else:
            classes = len(world.meanings) if recipe.objective == "category" else sum(self._values)
            head = linear_layer("head", encoder.hidden, classes)
        self._layout = Layout(prefixed("encoder", encoder.parts()) | head)
        self._state = {
            "weights": self._layout.initial(self._keys, self._backend),
            "square_avg": torch.zeros(1, self._layout.size, device=device),
            "moments": encoder.initial_moments()[None].to(device),
        }
        self.step, self.total_steps = saved_step(checkpoint), recipe.steps
        if self.step:
            load_into(checkpoint, self._state)
        # Held weakly: a cycle would keep a finished training's graph, and its memory, alive.
        counter = torch.tensor(self.step, device=device)
        self._take_step = Replayed(
            partial(Pretraining._update, weakref.proxy(self), counter), device
        )

    def advance(self, at_most: int) -> None:
        for _ in range(at_most):
            self._take_step()
        self.step += at_most

    def save(self) -> None:
        save_tensors(self._checkpoint, self._state, self.step)

    def encoder_state(self) -> EncoderState:
        weights = self._state["weights"][0, self._layout.span("encoder")]
        return EncoderState(weights, self._state["moments"][0])

    def loss(self, weights: Weights, step: Tensor) -> Tensor:
        """The paper's equations 2, 3 and 4, on one batch of training pictures."""
        encoder, batch = self._recipe.encoder, self._recipe.batch_size
        categories, pictures = sample_episodes(
            self._keys, step, Purpose.EPISODES, self._population, batch, 1, self._backend
        )
        pixels, category = self._pixels[pictures[..., 0]], categories[0, :, 0]
        codes = encoder.forward(under("encoder", weights), self._state["moments"], pixels, True)

        if self._recipe.objective == "autoencoder":
            error = encoder.decode(under("decoder", weights), codes) - pixels / 255
            return error.square().sum() / batch
        logits = linear(weights, "head", codes)[0]
        if self._recipe.objective == "category":
            return cross_entropy(logits, category)
        attributes = zip(logits.split(self._values, 1), self._meanings[category].T, strict=True)
        return torch.stack([cross_entropy(guess, value) for guess, value in attributes]).sum()

    def _update(self, step: Tensor) -> None:
        flat = self._state["weights"].detach().requires_grad_()
        (gradient,) = torch.autograd.grad(self.loss(self._layout.unpack(flat), step), flat)
        rmsprop(self._state["weights"], self._state["square_avg"], gradient, self._recipe.rate)
        step += 1
