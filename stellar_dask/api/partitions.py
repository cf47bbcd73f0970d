"""`estimate` on a Dask DataFrame: only the needed columns, partition by partition."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from stellar_dask.api.arguments import keyword_hints
from stellar_dask.api.estimator import Estimator
from stellar_dask.api.tables import estimate_table
from stellar_dask.catalogs.judging import sample_columns
from stellar_dask.catalogs.mapping import plan_recipe
from stellar_dask.catalogs.memory import to_arrow
from stellar_dask.catalogs.source import ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.inference.model import Model

if TYPE_CHECKING:
    import pandas as pd


def estimate_lazily(frame: Any, estimator: Estimator, options: ReadOptions) -> Any:
    from stellar_dask.runner.dataframe import map_with_model

    empty = frame._meta
    meta = estimate_table(empty, estimator, options)
    task = partial(_estimate_partition, estimator.parallax_offset_mas, options, meta)
    needed = _needed_columns(empty, options)
    return map_with_model(frame[needed], task, estimator.model, meta)


def _needed_columns(empty: "pd.DataFrame", options: ReadOptions) -> list[Any]:
    """The columns worth reading; all, if the others say how these are to be read."""
    schema = to_arrow(empty).schema
    recipe, _ = plan_recipe(schema, options)
    used = sample_columns(schema.names, recipe)
    places = [at for at, name in enumerate(schema.names) if name in used]
    try:
        is_same = (
            plan_recipe(pa.schema(schema[at] for at in places), options)[0] == recipe
        )
    except InputError:
        is_same = False
    return list(empty.columns[places] if is_same else empty.columns)


def _estimate_partition(
    parallax_offset_mas: float,
    options: ReadOptions,
    meta: "pd.DataFrame",
    partition: "pd.DataFrame",
    model: Model,
) -> "pd.DataFrame":
    with keyword_hints():
        frame = estimate_table(
            partition, Estimator(model, parallax_offset_mas), options
        )
    if not frame.columns.equals(meta.columns):
        raise InputError(
            "The column taken for source_id holds names, not Gaia ids. Say so with "
            'columns={"source_id": "", "name": "THE_COLUMN"}.'
        )
    other = {
        name: kind for name, kind in meta.dtypes.items() if frame[name].dtype != kind
    }
    return frame.astype(other) if other else frame
