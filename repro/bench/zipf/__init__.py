"""The step of the Zipf game."""
