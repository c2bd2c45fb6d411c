"""Finished runs as plain data, and the folders that hold them. Nothing here imports torch."""
