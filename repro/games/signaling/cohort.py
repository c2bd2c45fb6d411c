"""Everything that a cohort's training reads and changes. Most tensors have a run axis, R."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.data.split import Split, draw_split
from repro.games.protocol import Run
from repro.games.signaling import adversary
from repro.games.signaling.agents import AGENTS, agents_layout
from repro.games.signaling.encoders import Encoder, encoder_for, resident_pixels
from repro.games.signaling.objective import choices_of
from repro.games.signaling.settings import DESIGN, SignalingSettings
from repro.games.weights import Layout, Weights, under
from repro.ops.backend import Engine
from repro.ops.episodes import Population
from repro.ops.uniform import make_keys

SignalingRun = Run[SignalingSettings]


class EncoderState(NamedTuple):
    weights: Tensor  # [size]
    moments: Tensor  # [2, channels]


class State(NamedTuple):
    weights: Tensor  # [R, size]
    square_avg: Tensor  # [R, size] RMSProp's
    moments: Tensor  # [R, 2 agents, 2, channels] batch norm's
    rewards: Tensor  # [R, 2 agents, window] recent batches' mean rewards, as a ring
    tallies: Tensor  # [R, 2, C, C] the adversary's
    slow_weights: Tensor  # [R, size] their moving average; [R, 0] without the KL term


@dataclass(frozen=True)
class Cohort:
    settings: SignalingSettings  # one run's; read only what all runs of a shape share
    engine: Engine
    encoder: Encoder
    layout: Layout
    in_encoder: Tensor  # [size] which weights are an encoder's
    pixels: Tensor  # [N, ...]
    encodings: Tensor | None  # [pairs, 2 agents, N, H] the frozen encoders' outputs
    pair_of: Tensor  # [R] which pair of pretrained encoders a run has
    keys: Tensor  # [R, 2]
    choices: Tensor  # [R, choices]
    adversarial: Tensor  # [R]
    split: Split
    state: State

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, runs: slice) -> "Cohort":
        """A view of some runs: changing it changes the whole."""

        def part(value: Any) -> Any:
            return type(value)(*map(part, value)) if isinstance(value, tuple) else value[runs]

        names = ["pair_of", "keys", "choices", "adversarial", "split", "state"]
        return replace(self, **{name: part(getattr(self, name)) for name in names})

    def training_population(self) -> Population:
        weights = adversary.distractor_weights(
            self.state.tallies, self.adversarial, self.split.is_base
        )
        return self.split.training._replace(distractor_weights=weights)

    def see_in_training(self, agent: int, weights: Weights, pictures: Tensor) -> Tensor:
        """An agent's encodings [R, ..., H] of picture indices [R, ...]."""
        if self.encodings is not None:
            return self.see(agent, pictures)
        pixels, moments = self.pixels[pictures.flatten(1)], self.state.moments[:, agent]
        codes = self.encoder.forward(under("encoder", weights), moments, pixels, training=True)
        return codes.view(*pictures.shape, -1)

    def see(self, agent: int, pictures: Tensor) -> Tensor:
        """The same in evaluation mode."""
        index = pictures.flatten(1)
        if self.encodings is not None:
            _, agents, count, hidden = self.encodings.shape
            first = (self.pair_of[:, None] * agents + agent) * count
            rows = self.encodings.view(-1, hidden).index_select(0, (first + index).flatten())
            return rows.view(*pictures.shape, hidden)
        flat, moments = self.encoder_weights(agent), self.state.moments[:, agent]
        codes = self.encoder.evaluate(flat, moments, self.pixels, index, self.engine)
        return codes.view(*pictures.shape, -1)

    def encoder_weights(self, agent: int) -> Tensor:
        """The part of the weights that is an unfrozen agent's encoder."""
        return self.state.weights[:, self.layout.span(f"{AGENTS[agent]}.encoder")]


def make_cohort(
    runs: Sequence[SignalingRun],
    engine: Engine,
    pretrained: Sequence[Sequence[EncoderState]] = ((),),
    pair_of: Sequence[int] | None = None,
    pixels: Tensor | None = None,
) -> Cohort:
    """A cohort at step 0. Run i starts from `pretrained[pair_of[i]]`: two encoders, or none."""
    settings, device, R = runs[0].settings, engine.device, len(runs)
    encoder, layout = encoder_for(settings), agents_layout(settings)
    if pixels is None:
        pixels = resident_pixels(encoder, settings.source, device)
    cells = [[getattr(run.settings, name) for name in DESIGN] for run in runs]
    keys = make_keys(([run.seed, cell] for run, cell in zip(runs, cells, strict=True)), device)
    seeds, zipf = [run.seed for run in runs], settings.category_frequencies == "zipf"
    split = draw_split(seeds, settings.source.world, device, settings.split, zipf)
    state = State(
        weights=layout.initial(keys, engine.backend),
        square_avg=torch.zeros(R, layout.size, device=device),
        moments=encoder.initial_moments().repeat(R, len(AGENTS), 1, 1).to(device),
        rewards=torch.zeros(R, len(AGENTS), settings.baseline_window, device=device),
        tallies=adversary.initial_tallies(split.is_base.shape[1]).repeat(R, 1, 1, 1).to(device),
        slow_weights=torch.empty(R, layout.size if settings.kl_weight else 0, device=device),
    )
    in_encoder = torch.zeros(layout.size, dtype=torch.bool, device=device)
    for name in () if settings.frozen else AGENTS:
        in_encoder[layout.span(f"{name}.encoder")] = True
    shape = len(pretrained), len(AGENTS), len(pixels), settings.hidden
    cohort = Cohort(
        settings=settings,
        engine=engine,
        encoder=encoder,
        layout=layout,
        in_encoder=in_encoder,
        pixels=pixels,
        encodings=torch.zeros(shape, device=device) if settings.frozen else None,
        pair_of=torch.tensor(pair_of or [0] * R, device=device),
        keys=keys,
        choices=torch.tensor([choices_of(run.settings) for run in runs], device=device),
        adversarial=torch.tensor([run.settings.adversarial for run in runs], device=device),
        split=split,
        state=state,
    )

    everything = torch.arange(len(pixels), device=device)[None]
    for pair, encoders in enumerate(pretrained):
        users = cohort.pair_of == pair
        for agent, stored in enumerate(encoders):
            weights, moments = (tensor.to(device)[None] for tensor in stored)
            state.moments[users, agent] = moments[0]
            if cohort.encodings is None:
                cohort.encoder_weights(agent)[users] = weights[0]
            else:
                codes = encoder.evaluate(weights, moments, pixels, everything, engine)
                cohort.encodings[pair, agent] = codes[0]
    if settings.kl_weight:
        state.slow_weights.copy_(state.weights)
    return cohort
