"""Lazy Dask DataFrames: a model applied to one, and a result opened as one."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.delayed import delayed

from stellar_dask.inference.model import Model, model_from_bytes
from stellar_dask.results.part import StoredPart
from stellar_dask.runner.cluster.worker import tuned_for_tasks

Task = Callable[[pd.DataFrame, Model], pd.DataFrame]
PartReader = Callable[[StoredPart, Sequence[str] | None], pd.DataFrame]


def map_with_model(frame: Any, task: Task, model: Model, meta: pd.DataFrame) -> Any:
    """Apply `task` to each partition, on whichever scheduler computes it.

    The model's bytes are one node of the graph, so they reach each worker once.
    """
    content = delayed(model.content, name=f"stellar-dask-model-{model.sha256}")
    return frame.map_partitions(
        _estimate, content, task, meta=meta, enforce_metadata=False
    )


def open_parts(
    read: PartReader, parts: Sequence[StoredPart], meta: pd.DataFrame
) -> Any:
    """One partition for each part, which is checked as it is read."""
    return dd.from_map(_partition, parts, read=read, meta=meta, label="read-result")


def _partition(
    part: StoredPart, read: PartReader, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Dask gives `columns` when a computation needs only some."""
    return read(part, columns)


def _estimate(partition: pd.DataFrame, content: bytes, task: Task) -> pd.DataFrame:
    model = _loaded(content)
    with tuned_for_tasks():
        return task(partition, model)


@lru_cache(maxsize=2)
def _loaded(content: bytes) -> Model:
    return model_from_bytes(content, "the broadcast model")
