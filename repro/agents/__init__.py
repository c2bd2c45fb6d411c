"""Senders, receivers and the other parts of a game. Every tensor is [runs, batch, ...]."""

from repro.agents.baseline import Baseline
from repro.agents.choice import Choose, Chosen, Classifier, Guess
from repro.agents.draws import Draw
from repro.agents.parts import Layer, Linear, Part, SlowCopy
from repro.agents.pictures import PatchEncoder, PictureEncoder
from repro.agents.population import Population
from repro.agents.receiver import Classify, Compare, Receiver
from repro.agents.sender import Affine, Lookup, Sender
from repro.agents.transformer import TransformerReceiver, TransformerSender
from repro.agents.translator import Translator
from repro.agents.vectors import Vectors
from repro.ops.episodes import Categories
from repro.ops.layout import Weight
from repro.ops.send import Message

__all__ = [
    "Affine",
    "Baseline",
    "Categories",
    "Choose",
    "Chosen",
    "Classifier",
    "Classify",
    "Compare",
    "Draw",
    "Guess",
    "Layer",
    "Linear",
    "Lookup",
    "Message",
    "Part",
    "PatchEncoder",
    "PictureEncoder",
    "Population",
    "Receiver",
    "Sender",
    "SlowCopy",
    "TransformerReceiver",
    "TransformerSender",
    "Translator",
    "Vectors",
    "Weight",
]
