"""What is timed: each op and the training step, ours and the usual code, on equal terms."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor

from repro.bench.case import Call, Case, Usual
from repro.bench.signaling.usual import UsualGame, usual_episodes
from repro.bench.usual import UsualListener, UsualSpeaker
from repro.data.pictures import load_pictures
from repro.games.graph import Replayed
from repro.games.lstm import hear, speaker_of
from repro.games.protocol import Run
from repro.games.signaling.cohort import Cohort, make_cohort
from repro.games.signaling.settings import SignalingSettings
from repro.games.signaling.step import stepper_for
from repro.games.weights import under
from repro.ops.backend import Engine
from repro.ops.episodes import sample_episodes
from repro.ops.speak import END, speak
from repro.ops.uniform import Purpose, uniform
from repro.study.config import shipped_studies
from repro.study.grid import load_study

# The chance of ending at each step: a mean length near 4, and the worst case.
END_CHANCES = 0.235, 1e-30

_SEEDS = 10  # as in the grid
_RUN_STEPS_A_CALL, _FEWEST_STEPS_A_CALL = 32, 2


@dataclass(frozen=True)
class Stage:
    """The compact game with a sender whose symbols are random, and whose lengths are chosen."""

    engine: Engine
    end_chance: float
    frozen: bool

    @property
    def settings(self) -> SignalingSettings:
        design = {"adversarial": True, "entropy": True, "baseline": True, "frozen": self.frozen}
        # So slow a rate keeps the lengths as they were set.
        return _compact().model_copy(
            update=design | {"pretraining": "category", "learning_rate": 1e-12}
        )

    @property
    def mean_length(self) -> float:
        return sum((1 - self.end_chance) ** t for t in range(self.settings.max_len))

    def set_lengths(self, weight: Tensor, bias: Tensor) -> None:
        weight.detach().mul_(0.01)
        odds = self.end_chance / (1 - self.end_chance)
        bias.detach().zero_()[..., END] = math.log(odds * self.settings.symbols)

    def cohort(self, size: int) -> Cohort:
        seeds = (run % _SEEDS for run in range(size))
        cohort = make_cohort([Run("signaling", self.settings, seed) for seed in seeds], self.engine)
        weights = cohort.layout.unpack(cohort.state.weights)
        self.set_lengths(weights["sender.out.weight"], weights["sender.out.bias"])
        if cohort.encodings is not None:
            cohort.encodings.normal_()
        return cohort

    def agent(self, cohort: Cohort, name: str) -> dict[str, Tensor]:
        weights = under(name, cohort.layout.unpack(cohort.state.weights))
        return {key: weight.contiguous().requires_grad_() for key, weight in weights.items()}

    def states(self, *runs: int) -> Tensor:
        shape = *runs, self.settings.batch_size, self.settings.hidden
        return torch.randn(shape, device=self.engine.device, requires_grad=True)

    def usual_speaker(self) -> UsualSpeaker:
        s = self.settings
        speaker = UsualSpeaker(s.alphabet, s.hidden, s.hidden, s.max_len).to(self.engine.device)
        self.set_lengths(speaker.out.weight, speaker.out.bias)
        return speaker

    def messages(self) -> tuple[Tensor, Tensor]:
        symbols, lengths, _, _ = self.usual_speaker()(self.states(), self.states())
        return symbols, lengths


def cases(engine: Engine) -> Iterator[Case]:
    for end_chance in END_CHANCES:
        stage = Stage(engine, end_chance, frozen=False)
        s, length = stage.settings, stage.mean_length
        recurrent = 2 * s.batch_size * length * s.hidden * 4 * s.hidden
        ops = [
            ("speak", recurrent * (1 + s.alphabet / (4 * s.hidden)), _speak, _usual_speak),
            ("listen", recurrent, _listen, _usual_listen),
        ]
        for name, flops, ours, usual in ops:
            for backward in False, True:
                yield Case(
                    f"{name}, {'with backward' if backward else 'forward'}",
                    length,
                    flops * (3 if backward else 1),
                    partial(ours, stage, backward),
                    partial(usual, stage, backward),
                )
        for frozen in False, True:
            flops = 3 * (ops[0][1] + ops[1][1]) + _flops_around_lstms(s, frozen)
            game = Stage(engine, end_chance, frozen)
            name = f"step, {'frozen' if frozen else 'unfrozen'}"
            yield Case(name, length, flops, partial(_step, game), partial(_usual_step, game))
    yield Case(
        "sample_episodes", None, None, partial(_sample, stage), partial(_usual_sample, stage)
    )


@cache
def _compact() -> SignalingSettings:
    settings: SignalingSettings = load_study(shipped_studies("compact")[0]).runs[0].settings
    return settings


def _flops_around_lstms(s: SignalingSettings, frozen: bool) -> float:
    """Forward and backward. A first layer needs no gradient for its input."""
    tables = 3 * (2 * s.alphabet + 1) * s.hidden * 4 * s.hidden
    initial_states = (2 if frozen else 3) * 2 * s.batch_size * s.hidden**2
    first = 2 * 4 * 48 * s.patch_channels
    others = 3 * s.block_channels * (4 * s.patch_channels + s.hidden)
    encoders = 0 if frozen else 3 * s.batch_size * (s.resolution // 8) ** 2 * (first + others)
    return 2 * (tables + initial_states + encoders)


def _pass(forward: Callable[[], list[Tensor]], inputs: list[Tensor], backward: bool) -> None:
    with torch.set_grad_enabled(backward):
        outputs = forward()
    if backward:
        ones = [torch.ones_like(output) for output in outputs]
        torch.autograd.grad(outputs, inputs, ones, allow_unused=True)


def _speak(stage: Stage, backward: bool, size: int) -> tuple[Call, int]:
    cohort, T = stage.cohort(size), stage.settings.max_len
    sender, h0, c0 = stage.agent(cohort, "sender"), stage.states(size), stage.states(size)
    step = torch.tensor(0, device=h0.device)

    def forward() -> list[Tensor]:
        u = uniform(cohort.keys, step, Purpose.SYMBOLS, h0.shape[1] * T, "native")
        speech = speak(h0, c0, speaker_of(sender), T, "native", uniforms=u.view(size, -1, T))
        return [speech.log_prob, speech.entropy]

    return Replayed(partial(_pass, forward, [h0, c0, *sender.values()], backward), h0.device), size


def _usual_speak(stage: Stage, backward: bool) -> Usual:
    speaker, h0, c0 = stage.usual_speaker(), stage.states(), stage.states()
    inputs = [h0, c0, *speaker.parameters()]
    return Usual(partial(_pass, lambda: list(speaker(h0, c0)[2:]), inputs, backward), speaker)


def _listen(stage: Stage, backward: bool, size: int) -> tuple[Call, int]:
    receiver = stage.agent(stage.cohort(size), "receiver")
    symbols, lengths = (torch.stack([x] * size) for x in stage.messages())

    def forward() -> list[Tensor]:
        return [hear(receiver, symbols, lengths, "native")]

    return Replayed(partial(_pass, forward, [*receiver.values()], backward), symbols.device), size


def _usual_listen(stage: Stage, backward: bool) -> Usual:
    s, messages = stage.settings, stage.messages()
    listener = UsualListener(s.alphabet, s.hidden, s.hidden).to(stage.engine.device)
    call = partial(_pass, lambda: [listener(*messages)], [*listener.parameters()], backward)
    return Usual(call, listener)


def _sample(stage: Stage, size: int) -> tuple[Call, int]:
    cohort, device = stage.cohort(size), stage.engine.device
    stream = cohort.keys, torch.tensor(0, device=device), Purpose.EPISODES
    sizes = stage.settings.batch_size, 1
    call = partial(sample_episodes, *stream, cohort.training_population(), *sizes, "native")
    return Replayed(call, device), size


def _usual_sample(stage: Stage) -> Usual:
    population = stage.cohort(1).training_population()
    return Usual(partial(usual_episodes, population, stage.settings.batch_size), None)


def _step(stage: Stage, size: int) -> tuple[Call, int]:
    stepper = stepper_for(stage.cohort(size))
    steps = max(_FEWEST_STEPS_A_CALL, _RUN_STEPS_A_CALL // size)
    # A new epoch each time, so that the same pictures do not sit in the cache.
    starts = itertools.count(0, stage.settings.steps_per_epoch)
    return lambda: stepper.take(next(starts), steps), steps * size


def _usual_step(stage: Stage) -> Usual:
    s, cohort = stage.settings, stage.cohort(1)
    if cohort.encodings is None:
        pictures = load_pictures(s.source, s.resolution, stage.engine.device)
    else:
        pictures = cohort.encodings[0]
    game = UsualGame(s, pictures, cohort.training_population())
    stage.set_lengths(game.speaker.out.weight, game.speaker.out.bias)
    return Usual(game.step, game)
