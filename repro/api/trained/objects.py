"""The objects game's agents, which are shown objects as the user's data has them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from repro.agents import Message
from repro.api.trained.modules import Agents, TrainedReceiver, TrainedSender, as_tensor, restore
from repro.data.objects.objects import Objects, Schema
from repro.errors import InputError, some_of
from repro.games.objects.agents import Listener, World, sender_for, to_guess
from repro.games.objects.settings import ObjectsSettings
from repro.labels import folded
from repro.train.assembly import ABOUT, text_in
from repro.train.run import Run


class _Viewer:
    def __init__(self, s: ObjectsSettings, schema: Schema) -> None:
        self.s, self.schema = s, schema

    def world_of(self, things: Any) -> tuple[World, Tensor]:
        """With their rows in it, in the shape that they were given in."""
        if isinstance(things, list | tuple) and things and all(map(_is_table, things)):
            tables = [*map(pd.DataFrame, things)]
            if len(set(map(len, tables))) > 1:
                raise InputError("each message needs as many candidates as the others")
            world, rows = self.world_of(pd.concat(tables))
            return world, rows.view(len(tables), -1)
        codes, numbers = self._from_table(things) if _is_table(things) else self._from_array(things)
        if not np.isfinite(numbers).all():
            raise InputError("an object has a NaN or an infinity")
        rows = torch.arange(math.prod(codes.shape[:-1])).view(codes.shape[:-1])
        codes, numbers = (x.reshape(rows.numel(), x.shape[-1]) for x in (codes, numbers))
        world = World(self.s, Objects(self.schema, codes, self.schema.standardised(numbers)))
        return restore(world, "", {}, self.s.precision), rows

    def _from_table(self, things: Any) -> tuple[np.ndarray, np.ndarray]:
        schema, table = (
            self.schema,
            pd.DataFrame(things).rename(columns=lambda n: str(n).strip().lower()),
        )
        wanted = [*schema.categories, *schema.quantities]
        if not wanted or not len(table) or not set(wanted) <= set(table.columns):
            raise InputError(f"give one or more rows, with {', '.join(wanted) or 'only vectors'}")
        codes = np.empty((len(table), len(schema.categories)), np.int64)
        for column, (name, labels) in zip(codes.T, schema.categories.items(), strict=True):
            places = {folded(label): place for place, label in enumerate(labels)}
            column[:] = [places.get(folded(str(cell).strip()), -1) for cell in table[name]]
            if column.min() < 0:
                odd = table[name].iloc[column.argmin()]
                raise InputError(f"{name} is {odd!r}, and was one of: {some_of(labels)}")
        return codes, table[schema.quantities].apply(pd.to_numeric, errors="coerce").to_numpy(float)

    def _from_array(self, things: Any) -> tuple[np.ndarray, np.ndarray]:
        array, values, width = (
            as_tensor(things).numpy(force=True),
            self.schema.values,
            len(self.schema.means),
        )
        if values and width:
            raise InputError("give objects that mix categories and quantities as a DataFrame")
        if array.ndim < 2 or array.shape[-1] != (width or len(values)):
            raise InputError(
                f"objects must be [batch, {width or len(values)}], not {list(array.shape)}"
            )
        if values and not ((array % 1 == 0) & (array >= 0) & (array < values)).all():
            raise InputError(f"each category's value is numbered from 0, and there are {values}")
        nothing = np.empty((*array.shape[:-1], 0), np.int64)
        return (array.astype(np.int64), nothing) if values else (nothing, array)


class _Sender(TrainedSender):
    viewer: _Viewer

    def encode(self, inputs: Any) -> Tensor:
        world, rows = self.viewer.world_of(inputs)
        return world.inputs(rows[None])


class _Receiver(TrainedReceiver):
    viewer: _Viewer

    def scores(self, message: Message, candidates: Any) -> Tensor:
        listener, schema, task = self.part, self.viewer.schema, self.viewer.s.task
        if (candidates is None) != (task == "reconstruct"):
            need = "needs" if candidates is None else "takes no"
            raise InputError(f"this receiver's task is to {task}, so it {need} candidates")
        states = listener.reader.states(message)
        if candidates is None:
            found = [listener.categories(states)] if listener.categories else []
            if listener.quantities:
                spreads, means = torch.tensor([schema.spreads, schema.means])
                found.append(listener.quantities(states) * spreads + means)
            return torch.cat(found, dim=2)
        world, rows = self.viewer.world_of(candidates)
        batch = states.shape[1]
        if rows.shape[:-1] not in [(), (1,), (batch,)]:
            raise InputError(f"give one list of candidates, or one for each of {batch} messages")
        return world.scores(listener, states.unsqueeze(2), rows.expand(1, batch, -1)).squeeze(2)


def _is_table(things: Any) -> bool:
    is_rows = (
        isinstance(things, list | tuple) and things and isinstance(things[0], Mapping | pd.Series)
    )
    has_columns = isinstance(things, Mapping) and all(np.ndim(x) for x in things.values())
    return bool(is_rows or has_columns or isinstance(things, pd.DataFrame))


def agents_of(run: Run, weights: Mapping[str, Tensor]) -> Agents:
    s, schema = run.settings, Schema.model_validate_json(text_in(weights[ABOUT]))
    values = to_guess(s, schema)[0] if s.task == "reconstruct" else []
    senders = [
        _Sender(restore(sender_for(s, schema), f"senders.{member}", weights, s.precision))
        for member in range(s.senders)
    ]
    listeners = (
        restore(Listener(s, schema), f"receivers.{member}", weights, s.precision)
        for member in range(s.receivers)
    )
    receivers = [_Receiver(own, s.full_alphabet, s.max_len, values) for own in listeners]
    for sender in senders:
        sender.viewer = _Viewer(s, schema)
    for receiver in receivers:
        receiver.viewer = _Viewer(s, schema)
    agents = Agents(senders, receivers)
    agents.labels = schema.categories | ({"class": schema.classes} if schema.classes else {})
    return agents
