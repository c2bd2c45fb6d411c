"""The ops. Each has a PyTorch reference, and one kernel that serves both the CPU and CUDA.

Every tensor has a leading run axis R. B is the batch, T the longest message, H the hidden size,
and V the alphabet, whose symbol 0 is the end mark.
"""
