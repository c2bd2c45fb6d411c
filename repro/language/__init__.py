"""Corpora of messages and their metrics. Nothing here imports torch."""
