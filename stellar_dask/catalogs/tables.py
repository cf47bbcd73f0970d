"""Tables in memory, through the same names, units and cleaning as files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stellar_dask.arrow import arrow_array, label
from stellar_dask.catalogs.cells import from_column, from_numpy, from_objects
from stellar_dask.catalogs.columns.headings import stated_unit
from stellar_dask.catalogs.columns.mapping import plan_from_labels
from stellar_dask.catalogs.columns.matching import unique_names
from stellar_dask.catalogs.columns.passthrough import passthrough_schema, require_found
from stellar_dask.catalogs.columns.sample import (
    SAMPLE_ROWS,
    check_sample,
    sample_columns,
)
from stellar_dask.catalogs.layout import Batch, ReadOptions
from stellar_dask.catalogs.standardise import Columns, standardise
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError

_SUBJECT = "Your table"


def batch_from_table(table: Any, options: ReadOptions) -> Batch:
    """The stars, with the identity, name and kept columns that a run would copy."""
    with reading_errors(_SUBJECT):
        columns = _GivenColumns(table)
        column_plan, notes = plan_from_labels(columns.labels, title_of(table), options)
        require_found([column_plan], options)
        arrow = columns.to_arrow(sample_columns(list(columns.places), column_plan))
        checked, findings = check_sample(arrow[:SAMPLE_ROWS], column_plan)
        whole = checked if len(arrow) <= SAMPLE_ROWS else Columns(arrow, checked.plan)
        batch = standardise(whole, passthrough_schema(arrow.schema, checked.plan))
        return replace(batch, notes=(*notes, *findings))


def title_of(table: Any) -> str:
    """What an astropy table says of itself."""
    meta = table.meta if hasattr(type(table), "colnames") else {}
    return " ".join(str(meta[k]) for k in ("name", "description") if k in meta)


def to_arrow(table: Any) -> pa.Table:
    """A pandas, Polars, astropy or Arrow table, a record array or a mapping.

    A mapping's values are arrays, lists, Quantities, or scalars that hold for every
    row. Units go into each field's metadata, and masked cells become nulls.
    """
    with reading_errors(_SUBJECT):
        columns = _GivenColumns(table)
        return columns.to_arrow(list(columns.places))


class _GivenColumns:
    """Any table's column names and units, before any values are converted."""

    def __init__(self, table: Any) -> None:
        if type(table).__module__.startswith("polars") and hasattr(table, "height"):
            table = table.to_arrow()
        self._is_arrow = isinstance(table, pa.Table | pa.RecordBatch)
        self._is_pandas = hasattr(table, "axes") and len(table.axes) == 2
        if isinstance(table, Mapping):
            table = {name: _joined(name, values) for name, values in table.items()}
        self._table = table
        if self._is_arrow or self._is_pandas:
            names = table.schema.names if self._is_arrow else table.columns.tolist()
            places = list(range(len(names)))
        else:
            names = places = _names(table)
        self.places = dict(zip(unique_names(map(str, names)), places, strict=True))
        self.labels = tuple((n, *self._labels(at)) for n, at in self.places.items())

    def _labels(self, place: Any) -> tuple[str, str]:
        """A column's unit and description."""
        if self._is_arrow:
            field = self._table.schema.field(place)
            return stated_unit(field), label(field, "description")
        column = None if self._is_pandas else self._table[place]
        unit = getattr(column, "unit", None)
        description = getattr(getattr(column, "info", None), "description", None)
        return "" if unit is None else str(unit), description or ""

    def to_arrow(self, names: Sequence[str]) -> pa.Table:
        places = [self.places[name] for name in names]
        if self._is_arrow:
            return pa.table(self._table.select(places)).rename_columns(names)
        if self._is_pandas:
            arrays = [_from_series(self._series(at)) for at in places]
            return pa.Table.from_arrays(arrays, names=names)
        values = [self._table[place] for place in places]
        converted = list(map(_from_values, names, values))
        return _broadcast(converted, [is_scalar(each) for each in values])

    def _series(self, place: int) -> Any:
        names = self._table.columns
        if names.is_unique and names.nlevels == 1:  # By name takes half as long.
            return self._table[names[place]]
        return self._table.iloc[:, place]


def _names(table: Any) -> list[Any]:
    names = getattr(table, "colnames", None)
    if names is None:
        names = getattr(getattr(table, "dtype", None), "names", None)
    if names is None and (isinstance(table, Mapping) or hasattr(table, "iloc")):
        names = table.keys()
    if names is None:
        raise InputError(
            f"a {type(table).__name__} is not a table. Give a pandas, Polars, astropy "
            "or Arrow table in memory, or a dict of columns."
        )
    return list(names)


def _joined(name: str, values: Any) -> Any:
    """A list of Quantities as one Quantity, with NaN for each None."""
    cells = values if isinstance(values, list | tuple) else ()
    first = next((cell for cell in cells if hasattr(cell, "unit")), None)
    if first is None:
        return values
    is_blank = [c is None or c is np.ma.masked or bool(c != c) for c in cells]
    try:
        numbers = [
            np.nan if blank else cell.to_value(first.unit)
            for cell, blank in zip(cells, is_blank, strict=True)
        ]
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"column '{name}' mixes values in {first.unit} with others that have no "
            "such unit. Give each a unit, or None."
        ) from None
    return np.array(numbers) << first.unit


def _from_series(series: Any) -> pa.Array:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufS":
        return from_numpy(series.to_numpy())
    return from_objects(series)


def is_scalar(values: Any) -> bool:
    is_sized = isinstance(values, list | tuple | pa.Array | pa.ChunkedArray)
    return not is_sized and np.ndim(values) == 0


def _from_values(name: str, values: Any) -> tuple[pa.Field, pa.Array]:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        array = values
    elif hasattr(values, "iloc"):
        array = _from_series(values)
    elif isinstance(values, list | tuple):
        array = from_objects(values)  # NumPy would round ids that have a None by them.
    else:
        return from_column(name, values)
    return pa.field(name, array.type), array


def _broadcast(
    columns: list[tuple[pa.Field, pa.Array]], are_scalars: list[bool]
) -> pa.Table:
    pairs = list(zip(columns, are_scalars, strict=True))
    lengths = {field.name: len(array) for (field, array), one in pairs if not one}
    if len(set(lengths.values())) > 1:
        raise InputError(f"its columns differ in length: {lengths}.")
    rows = next(iter(lengths.values()), 1)
    arrays = [
        array.take(arrow_array(np.zeros(rows, np.int32)))
        if one and rows != 1
        else array
        for (_, array), one in pairs
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(f for f, _ in columns))
