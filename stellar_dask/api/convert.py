"""An Arrow table of results as pandas, astropy, plain Arrow or arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import label, pandas_metadata
from stellar_dask.catalogs.columns.units import parse_unit
from stellar_dask.schema import ESTIMATE_COLUMNS, ORIGIN_COLUMNS

if TYPE_CHECKING:
    import pandas as pd
    from astropy.table import Table


def as_arrow(table: pa.Table) -> pa.Table:
    """Words as plain strings, and ids that stay exact on the way to pandas."""
    fields = [
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    passthrough = [f for f in fields if f.name not in ESTIMATE_COLUMNS | ORIGIN_COLUMNS]
    metadata = (table.schema.metadata or {}) | {
        b"pandas": pandas_metadata(pa.schema(passthrough))
    }
    columns = [
        column if column.type == field.type else column.cast(field.type)
        for column, field in zip(table.columns, fields, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, metadata))


def as_pandas(table: pa.Table) -> "pd.DataFrame":
    """Just what `pandas.read_parquet` makes of a result."""
    return as_arrow(table).to_pandas(use_threads=False)


def as_astropy(table: pa.Table, with_quantities: bool = False) -> "Table":
    """Columns with units and descriptions, masked where they are null."""
    from astropy.table import Column, MaskedColumn, QTable, Table

    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        unit = label(field, "unit")
        labels = {
            "name": field.name,
            "unit": parse_unit(unit) or unit if unit else None,
            "description": label(field, "description") or None,
        }
        values = _filled(column)
        columns.append(
            MaskedColumn(values, mask=column.is_null().to_numpy(), copy=False, **labels)
            if column.null_count
            else Column(values, copy=False, **labels)
        )
    return (QTable if with_quantities else Table)(columns, copy=False)


def as_arrays(table: pa.Table) -> dict[str, NDArray[Any]]:
    """A null is NaN among floats, masked among integers, and otherwise None."""
    arrays = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            arrays[name] = _words(column, None, object)
        elif pa.types.is_integer(column.type) and column.null_count:
            arrays[name] = np.ma.array(
                _filled(column), mask=column.is_null().to_numpy()
            )
        else:
            arrays[name] = np.array(column.to_numpy())
    return arrays


def _filled(column: pa.ChunkedArray) -> NDArray[Any]:
    """A new array of the column's own type, with a blank wherever it is null."""
    if pa.types.is_dictionary(column.type):
        return _words(column, "", str)
    if pa.types.is_string(column.type):
        return np.array(column.fill_null("").to_numpy(), str)
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        column = column.fill_null(pa.scalar(0).cast(column.type))
    values: NDArray[Any] = column.to_numpy()
    if (
        pa.types.is_fixed_size_list(column.type)
        and len(values) > column.null_count == 0
    ):
        return np.array(values.tolist(), values[0].dtype)
    return np.require(values, requirements="W")  # Arrow's own memory is read-only.


def _words(column: pa.ChunkedArray, blank: str | None, kind: type) -> NDArray[Any]:
    words = column.combine_chunks()
    places = words.indices.fill_null(-1).to_numpy()
    # NumPy's text is as wide as its longest word, so leave out those that no row has.
    used = set(words.indices.unique().to_pylist())
    listed = enumerate(words.dictionary.to_pylist())
    choices = [word if place in used else blank for place, word in listed]
    return np.asarray(np.array([*choices, blank], kind).take(places))
