"""The models that this process holds for running jobs. Tasks carry only a key."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import Model

NATIVE_THREADS = 1

_models: dict[str, Model] = {}


@contextmanager
def resident(model: Model, key: str) -> Iterator[None]:
    """Hold the model, with native pools limited: tasks already fill the cores."""
    is_first = key not in _models  # A cluster of threads sets up each worker here.
    _models[key] = model
    try:
        with threadpool_limits(NATIVE_THREADS if is_first else None):
            yield
    finally:
        _models.pop(key, None)


def resident_model(key: str) -> Model:
    if key not in _models:
        raise ClusterError("A worker lacks the job's model. Run the job again.")
    return _models[key]
