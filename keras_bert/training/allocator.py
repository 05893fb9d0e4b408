"""Stops glibc from handing a training step's memory back to the kernel, only to fault it in again in the next step."""

import ctypes
import os
import platform
import threading

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_NOTABLE_GROWTH = 32 << 20
_SECONDS_BETWEEN_TRIMS = 0.4


def _glibc() -> ctypes.CDLL | None:
    """None also for users who tune the allocator themselves."""
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return None
    return ctypes.CDLL(None)


def keep_freed_memory() -> None:
    """On a CPU those page faults can be a third of a step.

    Only the main arena can hold blocks of any size, so this works best before TensorFlow starts its threads.
    """
    if libc := _glibc():
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


class HeapWatch:
    """Put this around each training step. It hands back the memory that later steps will not use again.

    That is what the compiler frees in the first step, and the step's one large block whenever small allocations have
    bitten into it, so that the heap had to grow by another.
    """

    def __init__(self) -> None:
        self._libc = _glibc()
        self._end, self._first_step_over = 0, threading.Event()
        if self._libc:
            self._libc.sbrk.restype, self._libc.sbrk.argtypes = ctypes.c_size_t, [ctypes.c_ssize_t]

    def __enter__(self) -> None:
        # Compiling and running are one call, so only another thread can act between them.
        if self._libc and not self._first_step_over.is_set():
            threading.Thread(target=self._trim_during_first_step, args=(self._libc,), daemon=True).start()

    def _trim_during_first_step(self, libc: ctypes.CDLL) -> None:
        while not self._first_step_over.wait(_SECONDS_BETWEEN_TRIMS):
            libc.malloc_trim(0)

    def __exit__(self, *error: object) -> None:
        self._first_step_over.set()
        if self._libc and self._libc.sbrk(0) > self._end + _NOTABLE_GROWTH:
            self._end = self._libc.sbrk(0)
            self._libc.malloc_trim(0)
