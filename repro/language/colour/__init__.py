"""Colour naming: the chips, the measures, their bound, and human languages."""
