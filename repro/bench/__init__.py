"""The kernels against the usual PyTorch code."""
