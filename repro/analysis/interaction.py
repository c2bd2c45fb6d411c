"""Reads EGG's `Interaction`; a saved one without EGG, and without running its pickle."""

import io
import pickle

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from repro.analysis.arrays import from_arrays
from repro.analysis.language import Language
from repro.analysis.request import Request
from repro.errors import InputError


class _StandIn:
    """Receives the saved object's fields."""


def read_interaction(data: bytes, request: Request) -> Language:
    try:
        with torch.serialization.safe_globals([(_StandIn, "egg.core.interaction.Interaction")]):
            saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, ValueError) as error:
        raise InputError(
            "it is not an EGG Interaction that holds only tensors. If you trust it, load it "
            "yourself, and give it to repro.api.analyze."
        ) from error
    return from_interaction(saved, request)


def from_interaction(interaction: object, request: Request) -> Language:
    """A lone tensor is taken for the messages."""
    if isinstance(interaction, torch.Tensor):
        return from_arrays(_array(interaction), {}, request)
    fields = {name: getattr(interaction, name, None) for name in ("sender_input", "labels")}
    if isinstance(extra := getattr(interaction, "aux_input", None), dict):
        fields = {str(name): value for name, value in extra.items()} | fields
    message = getattr(interaction, "message", None)
    if isinstance(message, list) and message and all(map(torch.is_tensor, message)):
        message = pad_sequence(message, batch_first=True)  # EGG's dump cuts each at its 0
    if not isinstance(message, torch.Tensor):
        raise InputError("it is not an EGG Interaction with messages; for a table, call score")
    arrays = {name: _array(x) for name, x in fields.items() if isinstance(x, torch.Tensor)}
    return from_arrays(_array(message), arrays, request)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
