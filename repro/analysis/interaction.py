"""Reads EGG's `Interaction`; a saved one without EGG, and without running its pickle."""

import io
import pickle

import numpy as np
import torch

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
        raise InputError("it is not an EGG Interaction that holds only tensors") from error
    return from_interaction(saved, request)


def from_interaction(interaction: object, request: Request) -> Language:
    """A lone tensor is taken for the messages."""
    if isinstance(interaction, torch.Tensor):
        return from_arrays(_array(interaction), {}, request)
    fields = {name: getattr(interaction, name, None) for name in ("sender_input", "labels")}
    if isinstance(extra := getattr(interaction, "aux_input", None), dict):
        fields = {str(name): value for name, value in extra.items()} | fields
    if not isinstance(message := getattr(interaction, "message", None), torch.Tensor):
        raise InputError("it is not an EGG Interaction with messages")
    arrays = {name: _array(x) for name, x in fields.items() if isinstance(x, torch.Tensor)}
    return from_arrays(_array(message), arrays, request)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
