"""What a game keeps in Python, which no checkpoint holds and no replayed step would update."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from types import SimpleNamespace

from torch import Tensor, nn

from repro.errors import InputError

_DEEPEST = 6


class PythonState:
    """A game's attributes as they are now, with those of its classes and its file."""

    def __init__(self, game: nn.Module) -> None:
        self._game, self._file = game, type(game).__module__
        self._own, self._others = dict[str, object](), dict[str, object]()
        for path, module in game.named_modules(prefix="self"):
            own = vars(module) | module._parameters | module._buffers
            del own["_parameters"], own["_buffers"]
            self._own.update(self._leaves(path, own))
            self._others.update(self._leaves(path, vars(type(module))))
        if file := sys.modules.get(self._file):
            names = {name: value for name, value in vars(file).items() if name[:2] != "__"}
            self._others.update(self._leaves("", names))

    def has_changed(self) -> bool:
        now = PythonState(self._game)
        return any(
            before.keys() != after.keys() or not all(_same(x, after[n]) for n, x in before.items())
            for before, after in [(self._own, now._own), (self._others, now._others)]
        )

    def carried_on(self) -> "PythonState":
        """The state now. A number or a switch that has changed would be lost by a restart."""
        now = PythonState(self._game)
        for name, before in self._own.items():
            after = now._own.get(name, before)
            if _is_plain(before) and _is_plain(after) and not _same(before, after):
                raise InputError(
                    f"{type(self._game).__name__} changed {name} from {before!r} to {after!r}, "
                    "which a resumed run would forget. Keep it in a buffer, or compute it from "
                    "draw.step."
                )
        return now

    def _leaves(self, path: str, value: object, depth: int = 0) -> Iterator[tuple[str, object]]:
        is_holder = isinstance(value, SimpleNamespace) or is_dataclass(value)
        is_holder |= type(value).__module__ == self._file and not isinstance(value, nn.Module)
        inner = getattr(value, "__dict__", value) if is_holder else value
        if isinstance(inner, list | tuple):
            inner = dict(enumerate(inner))
        if isinstance(inner, Mapping) and depth < _DEEPEST and not isinstance(value, type):
            for name, own in inner.items():
                yield from self._leaves(f"{path}.{name}", own, depth + 1)
            return
        yield path, value
        if isinstance(value, Tensor) and not value.is_sparse:
            yield f"{path}.data", _Address(value.data_ptr())
        if isinstance(value, nn.Parameter):
            yield f"{path}.requires_grad", value.requires_grad


class _Address(int):
    pass


def _is_plain(value: object) -> bool:
    return type(value) in (bool, int, float, str)


def _same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, int | float | str) and a == b)
