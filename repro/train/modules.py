"""Gives an ordinary `nn.Module` the run axis."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.utils._pytree import tree_map, tree_map_only

from repro.agents import Part
from repro.errors import InputError

_ALIGNMENT = 64  # bytes; a library's product may round differently at another


def ordinary_modules(module: nn.Module) -> Iterator[nn.Module]:
    """The outermost that neither are parts nor hold any."""
    for child in module.children():
        if any(isinstance(inner, Part) for inner in child.modules()):
            yield from ordinary_modules(child)
        else:
            yield child


def compute_run_by_run(module: nn.Module, runs: int, seed: Callable[[int], object]) -> None:
    """From now on the module, and each within it, takes and gives [runs, ...].

    Call it before the weights get their run axis. `seed(run)` seeds torch for one run's call.
    """
    template = copy.deepcopy(module)
    for own, single in zip(module.modules(), template.modules(), strict=True):
        own.forward = partial(_forward, own, single, runs, seed)


def _forward(
    stacked: nn.Module,
    single: nn.Module,
    runs: int,
    seed: Callable[[int], object],
    *args: Any,
    **kwargs: Any,
) -> Any:
    state = dict(stacked.named_parameters()) | dict(stacked.named_buffers())
    if single.training != stacked.training:
        single.train(stacked.training)

    def has_run_axis(x: Tensor) -> Tensor:
        if x.dim() == 0 or len(x) != runs:
            name = type(single).__name__
            raise InputError(f"{name} takes tensors of [{runs} runs, ...], not {list(x.shape)}")
        return x

    inputs = tree_map_only(Tensor, has_run_axis, (args, kwargs))
    if any(tensor.is_cuda for tensor in state.values()):
        return all_at_once(single, state, inputs)
    outputs = []
    for run in range(runs):
        own = {name: _aligned(weights[run]) for name, weights in stacked.named_parameters()}
        # Copies, since autograd may keep a buffer, and the next run's is written beside it.
        own |= {name: buffer[run].clone() for name, buffer in stacked.named_buffers()}
        seed(run)
        given = tree_map_only(Tensor, lambda x, run=run: _aligned(x[run]), inputs)  # type: ignore[misc]
        outputs.append(functional_call(single, own, *given))
        for name, buffer in stacked.named_buffers():
            buffer[run] = own[name].detach()
    return tree_map(
        lambda *each: torch.stack(each) if torch.is_tensor(each[0]) else each[0], *outputs
    )


def all_at_once(single: nn.Module, state: dict[str, Tensor], inputs: Any) -> Any:
    axes = tree_map(lambda x: 0 if torch.is_tensor(x) else None, inputs)

    def call(own: dict[str, Tensor], given: Any) -> Any:
        return functional_call(single, own, *given)

    return vmap(call, in_dims=(0, axes), randomness="different")(state, inputs)


def _aligned(tensor: Tensor) -> Tensor:
    return tensor.clone() if tensor.data_ptr() % _ALIGNMENT else tensor
