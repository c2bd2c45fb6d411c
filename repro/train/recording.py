"""Replays a training step on a CPU, as a CUDA graph does on a GPU.

A small step spends half its time in Python, autograd and allocation. Recorded, it is a flat list
of our kernels and torch's own, on fixed memory. They compute the same bits. A step that a list
might not stand for is simply called.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from repro.ops import elementwise
from repro.ops.native import extension
from repro.train.python_state import PythonState

Call = Callable[[], object]

# A recording keeps every temporary alive, and a step this large has little to gain.
_MOST_BYTES = 256_000_000
_REFUSED_TAGS = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.inplace_view,
    torch.Tag.nondeterministic_seeded,
}
# These hand values to Python, or take them from it, where no op shows it.
_READERS = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__repr__, Tensor.__dlpack__}
_WRITES_OUT = {"sum", "mean", "gather", "cat", "index_select", "scatter_add", "searchsorted"}


class Recorded:
    """Calls `step`, which keeps its state in the tensors of `owner`, and changes them in place.

    `trial` does what a step does, and leaves no trace. Some of torch's gradients round differently
    while they are watched, so it settles beforehand whether every step is, or none.
    """

    def __init__(self, step: Call, owner: nn.Module, trial: Call | None = None) -> None:
        self._step, self._owner, self._trial = step, owner, trial
        self._calls: list[Call] | None = None
        self._has_begun, self.is_refused = False, False

    def __call__(self) -> None:
        if self._calls is not None:
            with torch.inference_mode():
                for call in self._calls:
                    call()
        elif self.is_refused:
            self._step()
        elif self._has_begun:
            before, recorder = PythonState(self._owner), _watched(self._step)
            self.is_refused = recorder.is_refused or before.has_changed()
            self._calls = None if self.is_refused else recorder.finished()
        else:  # the first step also sets things up
            self._has_begun = True
            self.is_refused = self._trial is not None and _watched(self._trial).is_refused
            if self._trial is None or self.is_refused:
                self._step()
            else:
                _watched(self._step)

    def forget(self) -> None:
        """Call it after other code has run, which may have changed what the step would do."""
        self._calls = None


def _watched(call: Call) -> "_Recorder":
    recorder = _Recorder()
    try:
        with _Watcher(recorder), recorder:
            call()
    finally:
        extension().record_into(None)
    return recorder


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.is_refused, self._bytes = False, 0
        self._calls: list[Call] = []
        self._begin_program()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes a second

    def refuse(self) -> None:
        self.is_refused, self._calls = True, []
        extension().record_into(None)

    def finished(self) -> list[Call]:
        return [*self._calls, *([self._program] if len(self._program) else [])]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not self.is_refused:
            self._note(func, args, kwargs or {}, result)
        return result

    def _note(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        name = op.overloadpacket.__name__
        inputs, outputs = tensors_in([args, kwargs]), tensors_in(result)
        is_dense = all(tensor.layout == torch.strided for tensor in inputs + outputs)
        if name == "lift_fresh" or _has_unfixed_effects(op, name, inputs) or not is_dense:
            return self.refuse()
        known = {tensor.untyped_storage().data_ptr() for tensor in inputs}
        new = [tensor for tensor in outputs if tensor.untyped_storage().data_ptr() not in known]
        self._bytes += sum(tensor.nbytes for tensor in new)
        if self._bytes > _MOST_BYTES or (new and len(new) < len(outputs)):
            return self.refuse()
        if "empty" in name or not (new or op._schema.is_mutable):  # memory, or a view of some
            return None
        if len(outputs) == 1 and elementwise.add_to(self._program, name, args, kwargs, *outputs):
            return None
        if len(self._program):
            self._calls.append(self._program)
            self._begin_program()
        args, kwargs, new = tree_map_only(Tensor, Tensor.detach, (args, kwargs, new))
        return self._calls.append(_again(op, name, args, kwargs, new))

    def _begin_program(self) -> None:
        """Kernels that follow each other are one call."""
        self._program = extension().Program()
        extension().record_into(self._program)


class _Watcher(TorchFunctionMode):
    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _READERS:
            self._recorder.refuse()
        return func(*args, **(kwargs or {}))


def _has_unfixed_effects(op: Any, name: str, inputs: list[Tensor]) -> bool:
    if name == "index":  # only a mask gives it a shape that varies
        return any(tensor.dtype in (torch.bool, torch.uint8) for tensor in inputs[1:])
    if "mkldnn" in name:  # its LSTM keeps nothing for a backward pass that autograd does not see
        return True
    return op.namespace != "aten" or not _REFUSED_TAGS.isdisjoint(op.tags)


def _again(op: Any, name: str, args: Any, kwargs: Any, outputs: list[Tensor]) -> Call:
    """torch's own functions are entered three times as fast as an op is."""
    is_pointwise = torch.Tag.pointwise in op.tags
    if not outputs:
        is_method = name.endswith("_") and (is_pointwise or name == "copy_")
        return partial(getattr(Tensor, name, op) if is_method else op, *args, **kwargs)
    if name in ("clone", "_to_copy"):
        return partial(outputs[0].copy_, args[0])
    if "zeros" in name:
        return outputs[0].zero_
    if len(outputs) == 1 and (is_pointwise or name in _WRITES_OUT) and hasattr(torch, name):
        direct = partial(getattr(torch, name), *args, **kwargs, out=outputs[0])
        try:
            direct()
            return direct
        except (TypeError, RuntimeError):
            pass  # it takes no `out`

    def compute_and_copy() -> None:
        found = op(*args, **kwargs)
        each = [found] if isinstance(found, Tensor) else tensors_in(found)
        for output, value in zip(outputs, each, strict=True):
            output.copy_(value)

    return compute_and_copy


def tensors_in(values: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]
