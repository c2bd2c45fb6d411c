"""Runs of one shape, trained together."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from repro.agents import Draw, PictureEncoder
from repro.errors import InputError
from repro.ops.backend import Engine
from repro.ops.update import update
from repro.train import checks
from repro.train.assembly import assemble, keys_of, layers_of, populations_of, state_of
from repro.train.game import Evaluation, Game
from repro.train.graph import Replayed
from repro.train.optimisers import column
from repro.train.python_state import PythonState
from repro.train.recording import Recorded
from repro.train.run import Run

Snapshot = dict[str, Tensor]  # one run's tensors, without the run axis

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Cohort:
    """At step 0 when it is made. `totals` are the sums of what `play` gave in this epoch."""

    def __init__(self, runs: Sequence[Run], engine: Engine) -> None:
        if runs[0].game.on_cpu:
            engine = Engine(torch.device("cpu"), engine.backend)
        self.runs, self.engine, self._seeds = runs, engine, [run.seed for run in runs]
        self._keys = keys_of(runs).to(engine.device)
        self._counter = torch.zeros((), dtype=torch.int64, device=engine.device)
        self._seeder = _Seeder(self._keys.tolist())
        self.game = assemble(runs, engine, self._seeder)
        self.totals: dict[str, Tensor] = {}
        self.last_loss: Tensor | None = None
        self._loss_share: Tensor | None = None
        self._has_played = False

        rates = torch.tensor([[run.settings.learning_rate] for run in runs])
        self._optimiser = optimiser = self.game.optimiser()
        learning = {n: p for n, p in self.game.named_parameters() if p.requires_grad}
        self._parameters = list(learning.values())
        among = {p: own for own in populations_of(self.game) for p in own.parameters()}
        self.descents = {n: optimiser.start(n, p, rates, among.get(p)) for n, p in learning.items()}
        self._unscheduled = [(own.rate, own.rate.clone()) for own in self.descents.values()]
        # Held weakly: a cycle would keep a finished cohort's graph, and its memory, alive.
        proxy = weakref.proxy(self)
        step, trial = partial(Cohort._take_step, proxy), partial(Cohort._try_step, proxy)
        # A built-in game's tests show what a user's must be watched for.
        self._is_watched = not vars(type(self.game)).get("built_in")
        self._python_state: PythonState | None = None
        self._step: Recorded | Replayed = (
            Recorded(step, self.game, trial if self._is_watched else None)
            if engine.native_cpu
            else Replayed(step, engine.device, self.game)
        )

    def take_steps(self, first: int, count: int) -> None:
        self._counter.fill_(first)
        each_epoch = self.runs[0].settings.steps_per_epoch
        for step in range(first, first + count):
            if step % each_epoch == 0 and type(self.game).start_epoch is not Game.start_epoch:
                self._start_epoch(step // each_epoch)
            if self._optimiser.schedule and (step == first or step % each_epoch == 0):
                factor = self._optimiser.schedule(step // each_epoch)
                for rate, unscheduled in self._unscheduled:
                    rate.copy_(unscheduled * column(factor, rate))
            self._seeder.start("play", step)
            self._step()

    def play(self, step: int) -> Mapping[str, Tensor]:
        """One batch, with no update."""
        self._seeder.start("play", step)
        log = self.game.play(self._draw("play", step))
        checks.require_entries(self.game, "play", log)
        return log

    def evaluate(self, epoch: int) -> Evaluation:
        self._seeder.start("evaluate", epoch)
        with _evaluating(self.game):
            evaluation = self.game.evaluate(self._draw("evaluate", epoch))
        if self._python_state:
            self._python_state = self._python_state.carried_on()
            self._step.forget()
        return checks.checked_evaluation(self.game, evaluation)

    def measure(self, evaluation: Evaluation) -> Mapping[str, object]:
        self._seeder.start("measure", 0)
        with _evaluating(self.game):
            measures = self.game.measure(self._draw("measure", 0), evaluation)
        checks.require_free_names(self.game, measures)
        return measures

    def inherit(self, weights_of: Callable[[Run], Snapshot]) -> None:
        """Starts the parts that `needs` names from those runs' state."""
        state = state_of(self.game)
        for index, run in enumerate(self.runs):
            for part, (needed, their_part) in run.needs.items():
                own, theirs = _under(part, state), _under(their_part, weights_of(needed))
                shapes = {name: tensor.shape for name, tensor in theirs.items()}
                if not own or shapes != {name: tensor.shape[1:] for name, tensor in own.items()}:
                    raise InputError(
                        f"{part!r} of {run.game.__name__} cannot start from {their_part!r} of "
                        f"{needed.game.__name__}: their weights are missing, or differ in shape"
                    )
                for name, tensor in own.items():
                    tensor.detach()[index] = theirs[name]

    def prepare(self, only_to_time: bool = False) -> None:
        """Call it once the state is in place, and before any step."""
        for layer in layers_of(self.game):
            if isinstance(layer, PictureEncoder) and not layer.flat.requires_grad:
                layer.freeze(blank=only_to_time)
        self.game.prepare()
        self._python_state = PythonState(self.game) if self._is_watched else None

    def game_state(self, index: int, whole: bool = False) -> Snapshot:
        """A copy. Unless `whole`, it lacks frozen weights that `inherit` would give again."""
        state = state_of(self.game)
        for part in () if whole else self.runs[index].needs:
            for name, tensor in self.game.get_submodule(part).named_parameters(part):
                if not tensor.requires_grad:
                    state.pop(name, None)
        return {name: tensor.detach()[index].clone() for name, tensor in state.items()}

    def restore_game(self, index: int, snapshot: Snapshot) -> None:
        _fill(state_of(self.game), index, snapshot)

    def trainer_state(self, index: int) -> Snapshot:
        return {name: tensor[index] for name, tensor in self._trainer_tensors().items()}

    def restore_trainer(self, index: int, snapshot: Snapshot, logged: Sequence[str]) -> None:
        for name in logged:
            if name not in self.totals:
                shape = len(self.runs), *snapshot[f"total.{name}"].shape
                self.totals[name] = torch.zeros(
                    shape, dtype=torch.float64, device=self.engine.device
                )
        _fill(self._trainer_tensors(), index, snapshot)

    def _start_epoch(self, epoch: int) -> None:
        self._seeder.start("start_epoch", epoch)
        before = PythonState(self.game)
        with torch.no_grad():
            self.game.start_epoch(self._draw("start_epoch", epoch))
        before.carried_on()
        self.game.prepare()
        if before.has_changed():
            self._python_state = self._python_state and PythonState(self.game)
            self._step.forget()

    def _trainer_tensors(self) -> dict[str, Tensor]:
        tensors = {f"total.{name}": total for name, total in self.totals.items()}
        for name, descent in self.descents.items():
            tensors |= {f"{kind}.{name}": moment for kind, moment in descent.moments.items()}
        return tensors

    def _draw(self, method: str, step: int | Tensor) -> Draw:
        counter = (
            step if isinstance(step, Tensor) else torch.tensor(step, device=self.engine.device)
        )
        return Draw(self._keys, counter, self._seeds, self.engine.backend, method)

    def _log_and_gradients(self) -> tuple[Mapping[str, Tensor], Sequence[Tensor | None]]:
        log, totals = self.game.play(self._draw("play", self._counter)), self.totals
        if not self._has_played:
            self._meet(log)
        if log.keys() != totals.keys() or any(log[n].shape != t.shape for n, t in totals.items()):
            name = type(self.game).__name__
            raise InputError(f"{name}.play must give the same names and shapes at every step")
        if not self._parameters:
            return log, ()
        return log, torch.autograd.grad(
            log["loss"], self._parameters, self._loss_share, allow_unused=True
        )

    def _take_step(self) -> None:
        """It never waits for the device."""
        log, gradients = self._log_and_gradients()
        gradients = self._optimiser.limited(gradients)
        seats: dict[Tensor, Tensor] = {}
        for descent, gradient in zip(self.descents.values(), gradients, strict=True):
            if gradient is not None:  # a part that sat the step out does not move
                flat = gradient if gradient.dim() == 2 else gradient.reshape(len(gradient), -1)
                update(descent, flat, self._counter, self.engine.backend)
                if descent.ages is not None and descent.member is not None:
                    seats[descent.ages] = descent.member
        for ages, member in seats.items():
            ages.add_(1) if ages.shape[1] == 1 else ages.scatter_add_(
                1, member, torch.ones_like(member)
            )
        if self._parameters:
            self.last_loss = log["loss"].detach()
        for name, total in self.totals.items():
            total.add_(log[name].detach())
        self._counter.add_(1)

    def _try_step(self) -> None:
        """Without an update, and with the buffers put back."""
        kept = {name: buffer.detach().clone() for name, buffer in self.game.named_buffers()}
        self._log_and_gradients()
        for name, buffer in kept.items():
            self.game.get_buffer(name).detach().copy_(buffer)
        self._seeder.rewind()

    def _meet(self, log: Mapping[str, Tensor]) -> None:
        checks.require_entries(self.game, "play", log)
        self._has_played = True
        if self._parameters:
            checks.require_loss(self.game, log)
            self._loss_share = torch.full_like(log["loss"], 1 / log["loss"][0].numel())
        for name, value in log.items():
            self.totals.setdefault(name, value.new_zeros(value.shape, dtype=torch.float64))


class _Seeder:
    """Seeds torch's own generator, for an ordinary module's call, by run, step and call."""

    def __init__(self, keys: Sequence[Sequence[int]]) -> None:
        self._keys, self._moment = keys, (0, 0)
        self._calls: dict[int, int] = {}

    def start(self, method: str, step: int) -> None:
        self._moment = len(method), step
        self.rewind()

    def rewind(self) -> None:
        self._calls.clear()

    def __call__(self, run: int) -> None:
        self._calls[run] = calls = self._calls.get(run, 0) + 1
        seed = 0
        for number in *self._keys[run], *self._moment, calls:
            seed = (seed + number) * _GOLDEN_RATIO % 2**64
            seed ^= seed >> 32
        torch.default_generator.manual_seed(seed)


@contextmanager
def _evaluating(game: Game) -> Iterator[None]:
    """Afterwards each module is in the mode that it had."""
    modes = [(module, module.training) for module in game.modules()]
    game.eval()
    with torch.no_grad():
        yield
    for module, is_training in modes:
        module.training = is_training


def _under(part: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = f"{part}." if part else ""
    return {name.removeprefix(start): t for name, t in state.items() if name.startswith(start)}


def _fill(tensors: Mapping[str, Tensor], index: int, snapshot: Snapshot) -> None:
    for name, stored in snapshot.items():
        if name not in tensors or tensors[name].shape[1:] != stored.shape:
            raise ValueError(f"{name} does not fit the game")
        tensors[name].detach()[index] = stored
