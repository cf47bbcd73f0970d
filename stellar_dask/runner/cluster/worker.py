"""What a process holds while it runs tasks: models, and native libraries' limits."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import Model
from stellar_dask.memory import keep_freed_memory

NATIVE_THREADS = 1  # Tasks already fill the cores.

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0

_models: dict[str, Model] = {}


@contextmanager
def tuned_for_tasks() -> Iterator[None]:
    """The thread limit is the whole process's, so only the last holder lifts it."""
    global _holders
    with _lock:
        if not _holders:
            keep_freed_memory()
            _limit.enter_context(threadpool_limits(NATIVE_THREADS))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@contextmanager
def cache_model(model: Model, key: str) -> Iterator[None]:
    """Hold the model, with native thread pools limited."""
    _models[key] = model
    try:
        with tuned_for_tasks():
            yield
    finally:
        _models.pop(key, None)


def cached_model(key: str) -> Model:
    if key not in _models:
        raise ClusterError("A worker lacks the job's model. Run the job again.")
    return _models[key]
