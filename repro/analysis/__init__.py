"""Scores anyone's language, from a file or from lists. Only an EGG file loads torch."""
