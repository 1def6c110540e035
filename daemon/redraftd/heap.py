"""Settings of glibc's allocator for a worker. With any other C library, these do nothing."""

import ctypes
import mmap
import platform

import numpy as np

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8
MADV_HUGEPAGE, MADV_POPULATE_WRITE = 14, 23  # neither changes a byte, and a kernel may refuse either
SPARE_BYTES = 64 << 20  # at the heap's end
MMAP_BYTES = 32 << 20  # a larger block is not on the heap
STEP_BYTES = 2 << 20  # while the kernel maps these, no other thread can grow the heap

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune() -> None:
    """glibc would give each batch's buffers back to the kernel, and fault them in again for the next.

    Call it before any thread starts, since a thread would get a heap of its own.
    """
    if _LIBC:
        _LIBC.mallopt(M_TRIM_THRESHOLD, SPARE_BYTES)
        _LIBC.mallopt(M_MMAP_THRESHOLD, MMAP_BYTES)
        _LIBC.mallopt(M_ARENA_MAX, 1)


def fault_in_spare() -> None:
    """Take the page faults that the next allocations would. It releases the GIL, so it is for a thread.

    From now on the heap keeps `SPARE_BYTES` at its end.
    """
    if _LIBC:
        _LIBC.mallopt(M_TOP_PAD, SPARE_BYTES)
        np.empty(MMAP_BYTES - STEP_BYTES, np.uint8)  # grows the heap now, if it has little room left
        _LIBC.sbrk.restype = ctypes.c_size_t
        end = _LIBC.sbrk(ctypes.c_ssize_t(0)) & -mmap.PAGESIZE
        _LIBC.madvise(ctypes.c_void_p(end - SPARE_BYTES), ctypes.c_size_t(SPARE_BYTES), MADV_HUGEPAGE)
        for start in range(end - SPARE_BYTES, end, STEP_BYTES):
            _LIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(STEP_BYTES), MADV_POPULATE_WRITE)
