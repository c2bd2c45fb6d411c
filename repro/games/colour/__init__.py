"""The colour game."""
