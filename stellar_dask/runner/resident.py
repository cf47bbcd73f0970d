"""The models that this process holds for running jobs. Tasks carry only a key."""

from collections.abc import Iterator
from contextlib import contextmanager

from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import Model
from stellar_dask.runner.native import tuned_for_tasks

_models: dict[str, Model] = {}


@contextmanager
def resident(model: Model, key: str) -> Iterator[None]:
    """Hold the model, with native thread pools limited."""
    _models[key] = model
    try:
        with tuned_for_tasks():
            yield
    finally:
        _models.pop(key, None)


def resident_model(key: str) -> Model:
    if key not in _models:
        raise ClusterError("A worker lacks the job's model. Run the job again.")
    return _models[key]
