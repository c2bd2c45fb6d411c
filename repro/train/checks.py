"""What a game's methods must return."""

from collections.abc import Mapping

import torch
from torch import Tensor

from repro.agents import Message
from repro.agents.shapes import require_shape
from repro.errors import InputError
from repro.ops.send import lengths_of
from repro.records.record import RESERVED_COLUMNS
from repro.train.game import Evaluation, Game


def require_entries(game: Game, method: str, entries: object) -> None:
    where = f"{type(game).__name__}.{method}"
    if not isinstance(entries, Mapping):
        raise InputError(f"{where} must give a dict of tensors, not {type(entries).__name__}")
    for name, value in entries.items():
        rest = value.shape[1:] if isinstance(value, Tensor) else ()
        require_shape(f"{name!r} from {where}", value, game.runs, *rest)


def require_loss(game: Game, log: Mapping[str, Tensor]) -> None:
    where = f"{type(game).__name__}.play"
    if "loss" not in log or not log["loss"].requires_grad:
        raise InputError(f"{where} must give a 'loss' that depends on the game's parameters")
    if log["loss"].dim() > 1:
        require_shape(f"'loss' from {where}", log["loss"], game.runs, "batch")


def require_free_names(game: Game, names: Mapping[str, object]) -> None:
    for name in names:
        is_taken = name in RESERVED_COLUMNS or name in game.settings.model_fields
        if is_taken or not isinstance(name, str) or name.startswith("train_"):
            raise InputError(
                f"{type(game).__name__} cannot name a metric {name!r}: runs.csv also has columns "
                f"for the settings, for train_*, and for {', '.join(RESERVED_COLUMNS)}"
            )


def checked_evaluation(game: Game, found: object) -> Evaluation:
    """Its messages become a `Message`."""
    where = f"{type(game).__name__}.evaluate"
    if not isinstance(found, Evaluation):
        raise InputError(f"{where} must give an Evaluation, not {type(found).__name__}")
    require_entries(game, "evaluate", found.metrics)
    require_free_names(game, found.metrics)
    if game.best and game.best not in found.metrics:
        raise InputError(f"best is {game.best!r}, and {where} gives no such metric")
    if found.stop is not None:
        require_shape(f"stop from {where}", found.stop, game.runs)
    if found.messages is None:
        return found
    message = _as_message(f"messages from {where}", found.messages)
    symbols = message.symbols
    require_shape(f"messages from {where}", symbols, game.runs, "N", "max_len")
    if found.frequencies is not None:
        require_shape(f"frequencies from {where}", found.frequencies, *symbols.shape[:2])
    if found.features is not None:
        require_shape(f"features from {where}", found.features, *symbols.shape[:2], "width")
    if (meanings := found.meanings) is not None:
        _require_meanings(f"meanings from {where}", meanings, found, *symbols.shape[:2])
    return found._replace(messages=message)


def _as_message(what: str, given: object) -> Message:
    if isinstance(given, Message):
        return given
    if not isinstance(given, Tensor) or given.is_floating_point() or given.min() < 0:
        raise InputError(f"{what} must be a Message, as a Sender gives, or whole numbers from 0")
    symbols = given.long()[..., None] + 1 if given.dim() == 2 else given.long()
    lengths = lengths_of(symbols)
    return Message(symbols, lengths, *torch.zeros(2, *lengths.shape))


def _require_meanings(what: str, meanings: Tensor, found: Evaluation, *rows: int) -> None:
    labels = found.attributes
    is_single = meanings.dim() == 2 and len(labels or "1") == 1
    require_shape(
        what, meanings, *rows, *([] if is_single else [len(labels or ()) or "attributes"])
    )
    if meanings.is_floating_point() or meanings.min() < 0:
        raise InputError(f"{what} must be whole numbers from 0")
    largest = meanings.reshape(rows[0] * rows[1], -1).amax(0).tolist()
    for (name, values), top in zip((labels or {}).items(), largest, strict=False):
        if top >= len(values):
            raise InputError(f"{what} has a {name} of {top}, and there are {len(values)} labels")
