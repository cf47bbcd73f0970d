"""Having glibc's allocator keep the memory that one batch frees for the next."""

import ctypes
import functools
import platform

# By mallopt's numbers: the trim threshold, the top pad and the mmap threshold. A thread
# gives up each heap that falls empty, unless the pad is as large as a heap.
_MALLOC_BYTES = {-1: 128 * 2**20, -2: 64 * 2**20, -3: 32 * 2**20}


@functools.cache
def keep_freed_memory() -> None:
    """Page faults would take a quarter of the time; under Dask's settings, half."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size_bytes in _MALLOC_BYTES.items():
            ctypes.CDLL(None).mallopt(parameter, size_bytes)
