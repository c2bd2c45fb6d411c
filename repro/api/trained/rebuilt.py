"""Any game's agents, from the game itself."""

import copy
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from repro.agents import Population, Receiver, SlowCopy, TransformerReceiver
from repro.agents.sender import Speaking
from repro.api.trained.modules import Agents, TrainedReceiver, TrainedSender, cpu_engine, restore
from repro.errors import InputError
from repro.train.assembly import assemble, state_of
from repro.train.run import Run
from repro.train.source import blaming_the_game


def agents_of(run: Run, weights: Mapping[str, Tensor]) -> Agents:
    with torch.random.fork_rng(devices=[]), blaming_the_game():
        game = assemble([run], cpu_engine())
    for name, tensor in state_of(game).items():
        if name in weights:
            tensor.detach()[0] = weights[name]
    agents = [
        restore(own, name, weights, run.settings.precision) for name, own in _agents_in(game, "")
    ]
    senders = [TrainedSender(own) for own in agents if isinstance(own, Speaking)]
    if not senders:
        raise InputError(f"{run.game.__name__} has no Sender; read its weights with safetensors")
    max_len = max(sender.max_len for sender in senders)
    receivers = [
        TrainedReceiver(own, own.alphabet, max_len, getattr(own, "values", ()))
        for own in agents
        if not isinstance(own, Speaking)
    ]
    return Agents(senders, receivers)


def _agents_in(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
    """Each with its name among the weights."""
    if isinstance(module, Speaking | Receiver | TransformerReceiver):
        yield name, module
    elif isinstance(module, Population):
        for member in range(module.size):
            yield from _agents_in(copy.deepcopy(module.agent), f"{name}.{member}")
    elif not isinstance(module, SlowCopy):
        for own, child in module.named_children():
            yield from _agents_in(child, f"{name}.{own}".removeprefix("."))
