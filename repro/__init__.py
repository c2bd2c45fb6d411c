"""Fast, checkable emergent-communication experiments."""

__version__ = "0.1.0"
