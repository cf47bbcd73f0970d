"""Arrow arrays, fields and tables, as every layer needs them.

Arrays are built from buffers because `pa.array` imports pandas, which a small run can
otherwise do without.
"""

import json
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.schema import Column


def pandas_metadata(passthrough: pa.Schema) -> str:
    """Ask pandas for nullable integers, or one null id would round all the others."""
    columns = [
        {
            "name": field.name,
            "field_name": field.name,
            "pandas_type": str(field.type),
            "numpy_type": str(field.type).capitalize().replace("Uint", "UInt"),
            "metadata": None,
        }
        for field in passthrough
        if pa.types.is_integer(field.type)
    ]
    return json.dumps({"index_columns": [], "column_indexes": [], "columns": columns})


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


def described(
    name: str, kind: pa.DataType, unit: object = "", description: object = ""
) -> pa.Field:
    """A field that carries its unit and description."""
    metadata = {"unit": str(unit or ""), "description": str(description or "").strip()}
    return pa.field(name, kind, metadata=metadata)


def arrow_field(column: Column) -> pa.Field:
    kind = pa.type_for_alias(column.dtype)
    return described(column.name, kind, column.unit, column.description)


def label(field: pa.Field, name: str) -> str:
    """The field's "unit" or "description"; empty if it has none."""
    text: bytes = (field.metadata or {}).get(name.encode(), b"")
    return text.decode(errors="replace")


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without the encodings and widths that few readers know."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pa.string()
    return pa.float32() if pa.types.is_float16(kind) else kind


def casts_to_text(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or "binary" in str(kind))


def joined(tables: Iterable[pa.Table], least_rows: int) -> Iterator[pa.Table]:
    """Neighbours of one schema, joined until they have this many rows; never empty."""
    waiting: list[pa.Table] = []
    for table in filter(len, tables):
        if waiting and table.schema != waiting[0].schema:
            yield pa.concat_tables(waiting)
            waiting.clear()
        waiting.append(table)
        if sum(map(len, waiting)) >= least_rows:
            yield pa.concat_tables(waiting)
            waiting.clear()
    if waiting:
        yield pa.concat_tables(waiting)
