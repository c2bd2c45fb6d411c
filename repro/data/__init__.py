"""Scenes, their pictures, and the split between training and evaluation."""
