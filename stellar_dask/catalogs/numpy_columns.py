"""NumPy arrays and astropy columns as Arrow, keeping masks, units and exact ids."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, described
from stellar_dask.catalogs import cells


def from_numpy(values: NDArray[Any], mask: cells.Mask | None = None) -> pa.Array:
    """An array of any byte order, null where it is masked."""
    if values.ndim > 1:
        flat = from_numpy(values.ravel(), None if mask is None else mask.ravel())
        return pa.FixedSizeListArray.from_arrays(flat, int(np.prod(values.shape[1:])))
    valid = None if mask is None else ~mask
    if values.dtype.kind in "iuf":
        native = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64
        return arrow_array(values.astype(native, copy=False), valid)
    if values.dtype.kind == "b":
        return cells.booleans(values, valid)
    if values.dtype.kind == "S":
        text = _from_padded_bytes(values)
        return text if valid is None else cells.where(valid, text)
    return from_objects(values, mask)


def from_objects(values: Any, mask: cells.Mask | None = None) -> pa.Array:
    """Python objects; as text if they are mixed, like 5772 and 'n/a', or huge."""
    try:
        return pa.array(values, mask=mask, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        texts = [None if value is None else str(value) for value in values]
        return pa.array(texts, pa.string(), mask=mask)


def _from_padded_bytes(values: NDArray[np.bytes_]) -> pa.Array:
    kind = pa.binary(values.itemsize)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))]
    padded = pa.Array.from_buffers(kind, len(values), buffers).cast(pa.binary())
    text = pc.ascii_rtrim(padded.cast(pa.string()), " \0")
    return cells.where(cells.raw_values(pc.binary_length(text)) > 0, text)


def from_column(name: str, column: Any) -> tuple[pa.Field, pa.Array]:
    """An array, Quantity or astropy column, masked or not, and its field."""
    mask: Any = getattr(column, "mask", None)
    values = np.atleast_1d(np.asarray(getattr(column, "unmasked", column)))
    is_masked = isinstance(mask, np.ndarray | np.bool_) and mask.any()
    array = from_numpy(
        values, np.broadcast_to(mask, values.shape) if is_masked else None
    )
    description = getattr(getattr(column, "info", None), "description", None)
    unit = getattr(column, "unit", None)
    return described(
        name, array.type, "" if unit is None else str(unit), description
    ), array
