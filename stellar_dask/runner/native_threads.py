"""Limits BLAS and OpenMP while tasks run, since tasks already fill the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

NATIVE_THREADS = 1

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def native_threads_limited() -> Iterator[None]:
    """The limit is the whole process's, so only the last holder may lift it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(threadpool_limits(NATIVE_THREADS))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
