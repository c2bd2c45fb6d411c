"""Fast, checkable emergent-communication experiments."""

__version__ = "0.2.0"
