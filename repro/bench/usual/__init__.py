"""The baselines: each game as it is usually written in PyTorch, for one run."""
