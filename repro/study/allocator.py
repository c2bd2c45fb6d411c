"""Lets a training process reuse the memory that it frees."""

import ctypes

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_NEVER = -1


def keep_freed_memory() -> None:
    """For the rest of the process, so never call it in a user's own. Call it before threads start.

    glibc hands each large tensor back to the kernel, and the next step faults all its pages in
    again. That took almost half of a step on 128 px pictures.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, _NEVER)
    mallopt(_MMAP_MAX, 0)
    mallopt(_ARENA_MAX, 1)  # other arenas map anything over 64 MB by itself
