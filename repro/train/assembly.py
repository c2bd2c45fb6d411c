"""Makes a game for a cohort: its run axis, its seeded start and its device."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from repro.agents import Draw, Layer, Part, Population, SlowCopy
from repro.ops.backend import Engine
from repro.ops.uniform import make_keys
from repro.settings import BareSettings, per_run_names
from repro.train.game import Game
from repro.train.modules import RunAxis, ordinary_modules
from repro.train.run import Run

ABOUT = ".about"  # no module can have this name


def keys_of(runs: Sequence[Run]) -> Tensor:
    return make_keys(run.game.key(run.settings, run.seed) for run in runs)


def assemble(
    runs: Sequence[Run], engine: Engine, seed: Callable[[int], object] = lambda run: None
) -> Game:
    """The weights are the same on every device. `seed` is as for `RunAxis`."""
    game, draw = _construct(runs, engine)
    layers, ordinary = layers_of(game), ordinary_modules(game)
    declared = {name: t for name, t in state_of(game).items() if not _is_flat(t, layers)}
    # An ordinary module starts as its constructor chose, so each run's is constructed.
    alone = [declared] * len(runs)
    if len(runs) > 1 and (ordinary or any(isinstance(t, nn.Parameter) for t in declared.values())):
        alone = [state_of(_construct([run], engine)[0]) for run in runs]
    RunAxis(ordinary, len(runs), seed)
    for name, tensor in declared.items():
        tensor.data = torch.stack([state[name].detach() for state in alone])

    sizes = [layer.layout.size for layer in layers]
    uniforms = draw("weights").uniform(max(sum(sizes), 1))[:, : sum(sizes)]
    for layer, own in zip(layers, uniforms.split(sizes, dim=1), strict=True):
        layer.flat.data = layer.initial(own)
    for population in populations_of(game):
        population.renew(draw("members"))

    if engine.device.type != "cpu":
        _move(game, engine.device)
    for part in game.modules():
        if isinstance(part, Part):
            part.bind(len(runs), engine, runs[0].settings.precision)
    return game


def layers_of(game: nn.Module) -> list[Layer]:
    """Those with parameters, in the order that they draw them: inner first, and frozen last."""

    def inner_first(module: nn.Module) -> Iterator[nn.Module]:
        for child in module.children():
            yield from inner_first(child)
        yield module

    found = (m for m in dict.fromkeys(inner_first(game)) if isinstance(m, Layer))
    owners = (layer for layer in found if isinstance(layer.flat, nn.Parameter))
    return sorted(owners, key=lambda layer: not layer.flat.requires_grad)


def populations_of(game: nn.Module) -> list[Population]:
    return [module for module in game.modules() if isinstance(module, Population)]


def state_of(game: nn.Module) -> dict[str, Tensor]:
    return dict(game.named_parameters()) | dict(game.named_buffers())


def named_weights(game: Game, run: int) -> dict[str, Tensor]:
    """One run's agents: the parameters and buffers of each part that has any of the first."""
    found = dict[str, Tensor](game.named_parameters(recurse=False))
    for name, part in game.named_children():
        if not isinstance(part, SlowCopy) and next(part.parameters(), None) is not None:
            found |= {f"{name}.{own}": tensor for own, tensor in state_of(part).items()}
    for name, population in game.named_modules():
        if isinstance(population, Population):
            found = {own: x for own, x in found.items() if not own.startswith(f"{name}.")}
            found |= _members_weights(name, population)
    for name, layer in game.named_modules():
        if isinstance(layer, Layer) and found.pop(f"{name}.flat", None) is not None:
            found |= {f"{name}.{own}": view for own, view in layer.weights.items()}
    about = {ABOUT: text_as_tensor(game.about)} if game.about else {}
    return {name: tensor.detach()[run] for name, tensor in found.items()} | about


def text_as_tensor(text: str) -> Tensor:
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def text_in(tensor: Tensor) -> str:
    return tensor.numpy().tobytes().decode()


def _members_weights(name: str, population: Population) -> dict[str, Tensor]:
    return {
        f"{path}.{weight}": view
        for member in range(population.size)
        for path, layer in population.agent.named_modules(prefix=f"{name}.{member}")
        if isinstance(layer, Layer)
        for weight, view in layer.layout.unpack(population.weights_of(layer)[:, member]).items()
    }


def _construct(runs: Sequence[Run], engine: Engine) -> tuple[Game, Draw]:
    keys, seeds = keys_of(runs), [run.seed for run in runs]
    draw = Draw(keys, torch.tensor(0), seeds, engine.backend)
    torch.default_generator.manual_seed(int(keys[0, 0]) << 32 | int(keys[0, 1]))
    game = runs[0].game(_for_cohort([run.settings for run in runs]), draw)
    return game, Draw(keys, torch.tensor(0), seeds, engine.backend)


def _is_flat(tensor: Tensor, layers: Sequence[Layer]) -> bool:
    return any(tensor is layer.flat for layer in layers)


def _move(game: Game, device: torch.device) -> None:
    """With the tensors that parts keep as plain attributes, and those in the settings."""

    def moved(value: object) -> object:
        if isinstance(value, BareSettings):
            return value.model_copy(update={name: moved(x) for name, x in value})
        return tree_map_only(Tensor, lambda tensor: tensor.to(device), value)

    game.to(device)
    for module in game.modules():
        for name in vars(module).keys() - vars(nn.Module()).keys():
            vars(module)[name] = moved(vars(module)[name])


def _for_cohort(each: Sequence[BareSettings]) -> Any:
    """The first run's settings, with every run's values of those that are `PerRun`."""
    stacked: dict[str, object] = {}
    for name in per_run_names(type(each[0])):
        values = tuple(getattr(settings, name) for settings in each)
        stacked[name] = values if isinstance(values[0], str) else torch.tensor(values)[:, None]
    return each[0].model_copy(update=stacked)
