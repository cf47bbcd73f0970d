"""`estimate` on a table in memory, answered in the same kind of table."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stellar_dask.api import conversion
from stellar_dask.api.estimator import Estimator
from stellar_dask.catalogs.memory import batch_from_table, is_scalar
from stellar_dask.catalogs.source import ReadOptions


def estimate_table(table: Any, estimator: Estimator, options: ReadOptions) -> Any:
    if is_a(table, "astropy.table", "Row"):  # Only its table knows the units.
        return estimate_table(table.table[[table.index]], estimator, options)[0]
    return _like(table, estimator.table(batch_from_table(table, options)))


def is_a(table: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller does not use."""
    return isinstance(table, getattr(sys.modules.get(module), name, ()))


def _like(given: Any, answers: pa.Table) -> Any:
    """The answers in the kind of table that was given."""
    if isinstance(given, pa.Table):
        return conversion.as_arrow(answers)
    if isinstance(given, pa.RecordBatch):
        plain = conversion.as_arrow(answers)
        arrays = [column.combine_chunks() for column in plain.columns]
        return pa.RecordBatch.from_arrays(arrays, schema=plain.schema)
    if is_a(given, "pandas", "DataFrame"):
        frame = conversion.as_pandas(answers)
        frame.index = given.index
        return frame
    if is_a(given, "pandas", "Series"):
        return type(given)(_scalars(answers), name=given.name)
    if is_a(given, "astropy.table", "Table"):
        return conversion.as_astropy(answers, is_a(given, "astropy.table", "QTable"))
    if isinstance(given, np.ndarray):
        return conversion.as_astropy(answers).as_array()
    if isinstance(given, Mapping) and not all(map(is_scalar, given.values())):
        return conversion.as_arrays(answers)
    return _scalars(answers)


def _scalars(answers: pa.Table) -> dict[str, Any]:
    (row,) = answers.to_pylist()
    floats = (f.name for f in answers.schema if pa.types.is_floating(f.type))
    return {**row, **{name: np.nan for name in floats if row[name] is None}}
