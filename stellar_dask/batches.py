"""The two things that pass between the layers: stars in, estimates out."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.schema import (
    ESTIMATE_COLUMNS,
    VALUE_COLUMNS,
    Column,
    Route,
    StarType,
    Status,
    Word,
)

Floats = NDArray[np.float32]
Codes = NDArray[np.int8]
NO_CODE = -1

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Spread(Protocol):
    """The built-in `map`, or a cluster's: how lower layers use workers without Dask."""

    def __call__(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], /
    ) -> Iterable[Outcome]: ...


@dataclass(frozen=True)
class Stars:
    """Rows of a catalogue in standard names and units.

    `inputs` holds the schema's input columns that the catalogue has, NaN where a
    value is missing; the arrays may be read-only. `status` and `flags` are what the
    reader already knows: a row whose status is not `ok` gets no estimates.
    """

    rows: int
    inputs: Mapping[str, Floats]
    status: Codes | None = None
    flags: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class Estimates:
    """A model's answers. NaN and `NO_CODE` stand for null."""

    values: Floats  # One row for each of VALUE_COLUMNS, one column for each star.
    route: Codes
    star_type: Codes
    status: Codes
    flags: NDArray[np.int32]

    def value(self, name: str) -> Floats:
        row: Floats = self.values[list(VALUE_COLUMNS).index(name)]
        return row

    def to_arrow(self) -> pa.Table:
        """The estimate columns, sharing this memory; words are dictionary-encoded."""
        arrays = {
            name: arrow_array(values, ~np.isnan(values))
            for name, values in zip(VALUE_COLUMNS, self.values, strict=True)
        }
        arrays["route"] = _words(self.route, Route)
        arrays["star_type"] = _words(self.star_type, StarType)
        arrays["status"] = _words(self.status, Status)
        arrays["flags"] = arrow_array(self.flags)
        fields = [
            arrow_field(column).with_type(arrays[name].type)
            for name, column in ESTIMATE_COLUMNS.items()
        ]
        columns = [arrays[name] for name in ESTIMATE_COLUMNS]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def arrow_field(column: Column) -> pa.Field:
    """A field that carries the column's unit and description."""
    metadata = {"unit": column.unit, "description": column.description}
    return pa.field(column.name, pa.type_for_alias(column.dtype), metadata=metadata)


def pandas_metadata(carried: pa.Schema) -> str:
    """Ask pandas for nullable integers, or one null id would round all the others."""
    columns = [
        {
            "name": field.name,
            "field_name": field.name,
            "pandas_type": str(field.type),
            "numpy_type": str(field.type).capitalize().replace("Uint", "UInt"),
            "metadata": None,
        }
        for field in carried
        if pa.types.is_integer(field.type)
    ]
    return json.dumps({"index_columns": [], "column_indexes": [], "columns": columns})


# These two build from buffers because `pa.array` imports pandas, which a worker can
# otherwise do without.
def arrow_array(
    values: NDArray[np.number], valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """Wrap native-order numbers, null where not `valid`."""
    bitmap = None
    if valid is not None and not valid.all():
        bitmap = pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), buffers
    )


def arrow_strings(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def _words(codes: Codes, words: type[Word]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(
        arrow_array(codes, codes != NO_CODE),
        arrow_strings(member.word for member in words),
        safe=False,
    )
