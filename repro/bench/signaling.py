"""The agents and the training step, at the sizes of the compact signaling game."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from repro.agents import Draw, Message, Receiver, Sender
from repro.bench.case import STILL, Call, Case, Usual, copies, stepping
from repro.bench.usual.agents import UsualListener, UsualSpeaker
from repro.bench.usual.signaling import UsualGame, usual_episodes
from repro.data.pictures import load_pictures
from repro.games.signaling.game import Signaling
from repro.games.signaling.settings import SignalingSettings
from repro.ops.backend import Engine
from repro.ops.send import END
from repro.ops.uniform import make_keys
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.train.cohort import Cohort
from repro.train.graph import Replayed
from repro.train.run import Run

# The chance of ending at each step: a mean length near 4, and the worst case.
END_CHANCES = 0.235, 1e-30
VARIANTS: dict[str, dict[str, object]] = {
    "3 distractors": {"distractors": 3},
    "KL term": {"kl_weight": 0.1},
}


@dataclass(frozen=True)
class Stage:
    """The compact game with a sender whose symbols are random, and whose lengths are chosen."""

    engine: Engine
    end_chance: float
    settings: SignalingSettings

    @property
    def run(self) -> Run:
        return Run(Signaling, self.settings, 0)

    @property
    def mean_length(self) -> float:
        return sum((1 - self.end_chance) ** t for t in range(self.settings.max_len))

    def set_lengths(self, weight: Tensor, bias: Tensor) -> None:
        weight.detach().mul_(0.01)
        odds = self.end_chance / (1 - self.end_chance)
        bias.detach().zero_()[..., END] = math.log(odds * self.settings.symbols)

    def cohort(self, size: int) -> Cohort:
        cohort = Cohort(copies(self.run, size), self.engine)
        self._with_lengths(cohort.game.sender)
        cohort.prepare()
        return cohort

    def bare(self, agent: Sender | Receiver, size: int) -> Sender | Receiver:
        agent.flat.data = agent.initial(torch.rand(size, agent.layout.size))
        agent.to(self.engine.device).bind(size, self.engine, self.settings.precision)
        return self._with_lengths(agent) if isinstance(agent, Sender) else agent

    def draw(self, size: int) -> Callable[[], Draw]:
        keys, step = make_keys(range(size), self.engine.device), torch.tensor(0)
        return partial(Draw, keys, step.to(keys.device), [], "native")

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

    def _with_lengths(self, sender: Sender) -> Sender:
        weights = sender.layout.unpack(sender.flat.detach())
        self.set_lengths(weights["out.weight"], weights["out.bias"])
        return sender


def stage_of(engine: Engine, end_chance: float, **changes: object) -> Stage:
    compact = load_study(shipped_studies("compact")[0], ["seeds=1"]).runs[0].settings
    design = {"adversarial": True, "entropy": True, "baseline": True, "pretraining": "category"}
    settings = compact.model_copy(update=design | {"learning_rate": STILL} | changes)
    return Stage(engine, end_chance, settings)


def cases(engine: Engine) -> Iterator[Case]:
    for end_chance in END_CHANCES:
        stage = stage_of(engine, end_chance)
        s, length = stage.settings, stage.mean_length
        recurrent = 2 * s.batch_size * length * s.hidden * 4 * s.hidden
        ops = [
            ("send", recurrent * (1 + s.alphabet / (4 * s.hidden)), _send, _usual_send),
            ("receive", recurrent, _receive, _usual_receive),
        ]
        for name, flops, ours, usual in ops:
            for backward in False, True:
                calls = partial(ours, stage, backward), partial(usual, stage, backward)
                title = f"{name}, {'with backward' if backward else 'forward'}"
                yield Case(title, length, flops * (3 if backward else 1), stage.run, *calls)
        for frozen in False, True:
            flops = 3 * (ops[0][1] + ops[1][1]) + _flops_around_cells(s, frozen)
            game = stage_of(engine, end_chance, frozen=frozen)
            calls = partial(_step, game), partial(_usual_step, game)
            yield Case(
                f"step, {'frozen' if frozen else 'unfrozen'}", length, flops, game.run, *calls
            )
    calls = partial(_sample, stage), partial(_usual_sample, stage)
    yield Case("sample_episodes", None, None, stage.run, *calls)


def variants(engine: Engine) -> Iterator[Case]:
    """The plain step first, and then those whose time is a multiple of its."""
    for name, changes in {"plain": {}, **VARIANTS}.items():
        yield step_case(name, engine, **changes)


def step_case(name: str, engine: Engine, **changes: object) -> Case:
    stage = stage_of(engine, END_CHANCES[0], **changes)
    calls = partial(_step, stage), partial(_usual_step, stage)
    return Case(name, stage.mean_length, None, stage.run, *calls)


def _flops_around_cells(s: SignalingSettings, frozen: bool) -> float:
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


def _send(stage: Stage, backward: bool, size: int) -> Call:
    s, draw, h0 = stage.settings, stage.draw(size), stage.states(size)
    sender = stage.bare(Sender(None, s.alphabet, s.max_len, s.hidden), size)

    def forward() -> list[Tensor]:
        return list(sender(h0, draw()("symbols"))[2:4])

    return Replayed(partial(_pass, forward, [h0, sender.flat], backward), h0.device)


def _usual_send(stage: Stage, backward: bool) -> Usual:
    speaker, h0 = stage.usual_speaker(), stage.states()
    inputs, c0 = [h0, *speaker.parameters()], torch.zeros_like(h0)
    return Usual(partial(_pass, lambda: list(speaker(h0, c0)[2:]), inputs, backward), speaker)


def _receive(stage: Stage, backward: bool, size: int) -> Call:
    receiver = stage.bare(Receiver(None, stage.settings.alphabet, stage.settings.hidden), size)
    symbols, lengths = (torch.stack([x] * size) for x in stage.messages())
    message = Message(symbols, lengths, lengths, lengths)
    call = partial(_pass, lambda: [receiver(message)], [receiver.flat], backward)
    return Replayed(call, symbols.device)


def _usual_receive(stage: Stage, backward: bool) -> Usual:
    s, messages = stage.settings, stage.messages()
    listener = UsualListener(s.alphabet, s.hidden, s.hidden).to(stage.engine.device)
    call = partial(_pass, lambda: [listener(*messages)], [*listener.parameters()], backward)
    return Usual(call, listener)


def _sample(stage: Stage, size: int) -> Call:
    pool, draw, batch = (
        stage.cohort(size).game.split.training,
        stage.draw(size),
        stage.settings.batch_size,
    )
    return Replayed(lambda: draw()("episodes").episodes(pool, batch, 1), stage.engine.device)


def _usual_sample(stage: Stage) -> Usual:
    pool = stage.cohort(1).game.split.training
    return Usual(partial(usual_episodes, pool, stage.settings.batch_size), None)


def _step(stage: Stage, size: int) -> Call:
    return stepping(stage.cohort(size))


def _usual_step(stage: Stage) -> Usual:
    s, device = stage.settings, stage.engine.device
    pictures = load_pictures(s.source, s.resolution, device)
    if s.frozen:
        pictures = torch.randn(2, len(pictures), s.hidden, device=device)
    game = UsualGame(s, pictures, stage.cohort(1).game.split.training)
    stage.set_lengths(game.speaker.out.weight, game.speaker.out.bias)
    return Usual(game.step, game)
