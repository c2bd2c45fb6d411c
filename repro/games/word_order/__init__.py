"""The word-order game."""
