"""Gives an ordinary `nn.Module` the run axis."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.utils._pytree import tree_map, tree_map_only

from repro.agents import Part
from repro.errors import InputError

_ALIGNMENT = 64  # bytes; a library's product may round differently at another
_WITHOUT_VMAP = nn.RNNBase, nn.RNNCellBase


def ordinary_modules(module: nn.Module) -> list[nn.Module]:
    """Those that neither are parts nor hold any."""
    return [own for own in module.modules() if not any(isinstance(m, Part) for m in own.modules())]


class RunAxis:
    """Makes each module take and give [runs, ...]. `seed(run)` seeds torch for one run's call."""

    def __init__(
        self, modules: Iterable[nn.Module], runs: int, seed: Callable[[int], object]
    ) -> None:
        self._runs, self._seed = runs, seed
        self._is_inside = False  # one run's call, where modules are as they were written
        for module in modules:
            for entry in "forward", "_call_impl":  # the second, so that hooks see one run too
                setattr(module, entry, partial(self._forward, module, getattr(module, entry)))

    def _forward(
        self, module: nn.Module, forward: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if self._is_inside:
            return forward(*args, **kwargs)
        inputs = tree_map_only(Tensor, partial(self._checked, module), (args, kwargs))
        self._is_inside = True
        try:
            if _is_mappable(module):
                return _all_at_once(module, inputs)
            return tree_map(_stacked, *self._each_run(module, inputs))
        finally:
            self._is_inside = False

    def _each_run(self, module: nn.Module, inputs: Any) -> Iterator[Any]:
        parameters, buffers = dict(module.named_parameters()), dict(module.named_buffers())
        for run in range(self._runs):
            own = {name: _of_run(run, weights) for name, weights in parameters.items()}
            # Copies, since autograd may keep a buffer, and the next run's is written beside it.
            own |= {name: buffer[run].clone() for name, buffer in buffers.items()}
            self._seed(run)
            yield functional_call(
                module, own, *tree_map_only(Tensor, partial(_of_run, run), inputs)
            )
            for name, buffer in buffers.items():
                buffer[run] = own[name].detach()

    def _checked(self, module: nn.Module, x: Tensor) -> Tensor:
        if x.dim() == 0 or len(x) != self._runs:
            name = type(module).__name__
            raise InputError(
                f"{name} takes tensors of [{self._runs} runs, ...], not {list(x.shape)}"
            )
        return x


def _is_mappable(module: nn.Module) -> bool:
    on_gpu = any(weights.is_cuda for weights in module.parameters())
    return on_gpu and not any(isinstance(inner, _WITHOUT_VMAP) for inner in module.modules())


def _all_at_once(module: nn.Module, inputs: Any) -> Any:
    state = dict(module.named_parameters()) | dict(module.named_buffers())
    axes = tree_map(lambda x: 0 if torch.is_tensor(x) else None, inputs)

    def call(own: dict[str, Tensor], given: Any) -> Any:
        return functional_call(module, own, *given)

    return vmap(call, in_dims=(0, axes), randomness="different")(state, inputs)


def _of_run(run: int, tensor: Tensor) -> Tensor:
    own = tensor[run]
    return own.clone() if own.data_ptr() % _ALIGNMENT else own


def _stacked(*each: Any) -> Any:
    return torch.stack(each) if torch.is_tensor(each[0]) else each[0]
