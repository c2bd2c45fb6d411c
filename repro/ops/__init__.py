"""The fused ops. Each has a PyTorch reference, a C++ kernel and a CUDA kernel behind one call.

Every tensor has a leading run axis R. B is the batch, T the longest message, H the hidden size,
and V the alphabet, whose symbol 0 is the end mark.
"""
