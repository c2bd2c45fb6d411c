"""The games, and the training machinery that they share."""
