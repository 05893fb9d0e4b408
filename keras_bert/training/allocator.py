"""Stops glibc from handing a training step's memory back to the kernel, only to fault it in again in the next step."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """On a CPU those page faults can be a third of a step. Users who tune the allocator themselves keep their tuning.

    Only the main arena can hold blocks of any size, so this works best before TensorFlow starts its threads.
    """
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, -1)
