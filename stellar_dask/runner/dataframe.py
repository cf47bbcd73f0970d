"""Lazy Dask DataFrames: a model applied to one, and a result opened as one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.delayed import delayed
from threadpoolctl import ThreadpoolController

from stellar_dask.inference.model import Model
from stellar_dask.inference.model_file import model_from_bytes
from stellar_dask.runner.resident import NATIVE_THREADS

Task = Callable[[pd.DataFrame, Model], pd.DataFrame]


def map_with_model(frame: Any, task: Task, model: Model, meta: pd.DataFrame) -> Any:
    """Apply `task` to each partition, on whichever scheduler computes it.

    The model's bytes are one node of the graph, so they reach each worker once.
    """
    content = delayed(model.content, name=f"stellar-dask-model-{model.sha256}")
    return frame.map_partitions(
        _estimate, content, task, meta=meta, enforce_metadata=False
    )


def open_parts(urls: Sequence[str], columns: Sequence[str] | None) -> Any:
    """One partition for each part."""
    return dd.read_parquet(list(urls), columns=columns, split_row_groups=False)


def _estimate(partition: pd.DataFrame, content: bytes, task: Task) -> pd.DataFrame:
    with _native_limit.held():
        return task(partition, _loaded(content))


@lru_cache(maxsize=2)
def _loaded(content: bytes) -> Model:
    return model_from_bytes(content, "the broadcast model")


class _NativeLimit:
    """Limits BLAS while any task runs, since tasks already fill the cores.

    The limit is the whole process's, so only the last task to finish may lift it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.tasks = 0
        self.limits = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if not self.tasks:
                self.limits.enter_context(_controller().limit(limits=NATIVE_THREADS))
            self.tasks += 1
        try:
            yield
        finally:
            with self.lock:
                self.tasks -= 1
                if not self.tasks:
                    self.limits.close()


_controller = cache(ThreadpoolController)
_native_limit = _NativeLimit()
