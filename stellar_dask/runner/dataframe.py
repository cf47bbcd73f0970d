"""Lazy Dask DataFrames: a model applied to one, and a result opened as one."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.delayed import delayed

from stellar_dask.inference.model import Model, model_from_bytes
from stellar_dask.runner.cluster.worker import tuned_for_tasks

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
    model = _loaded(content)
    with tuned_for_tasks():
        return task(partition, model)


@lru_cache(maxsize=2)
def _loaded(content: bytes) -> Model:
    return model_from_bytes(content, "the broadcast model")
