"""Rows as big-endian records of one width, as both FITS and VOTable store them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stellar_dask.results.export.columns import FixedColumn

# Fields are filled one at a time, so a block of records should stay in the cache.
_BLOCK_ROWS = 2048


def null_integer(column: FixedColumn) -> int:
    return int(np.iinfo(str(column.type)).min)


def cells(column: FixedColumn, values: pa.Array) -> NDArray[Any]:
    """One cell for each row; a null is NaN, `null_integer` or zero bytes."""
    if column.is_text:
        return _text_cells(values, column.extent.most_bytes)
    if pa.types.is_boolean(column.type):
        values = pc.if_else(values, ord("T"), ord("F")).cast(pa.uint8()).fill_null(0)
    elif pa.types.is_integer(column.type) and values.null_count:
        values = values.fill_null(null_integer(column))
    return np.asarray(values.to_numpy(zero_copy_only=False))


def pack(fields: Sequence[NDArray[Any]]) -> memoryview:
    """The fields' cells, row after row."""
    layout = np.dtype([("", field.dtype.newbyteorder(">")) for field in fields])
    records = np.empty(len(fields[0]), layout)
    places = [records[name] for name in layout.names or ()]
    for start in range(0, len(records), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        for place, field in zip(places, fields, strict=True):
            place[block] = field[block]
    return records.view(np.uint8).data


def _text_cells(values: pa.Array, width: int) -> NDArray[np.bytes_]:
    if pa.types.is_dictionary(values.type):
        choices = np.append(_text_cells(values.dictionary, width), b"")
        return np.asarray(choices.take(values.indices.fill_null(-1).to_numpy()))
    # The "ascii" kernel counts bytes, which is what UTF-8 needs here.
    padded = pc.ascii_rpad(values.fill_null(""), width, "\0")
    return np.frombuffer(padded.buffers()[2], f"S{width}", len(values))
