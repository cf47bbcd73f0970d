"""Cells of any type as Arrow arrays and as numbers, however "missing" is spelled.

Cleaning passes no Python value to Arrow and never calls `to_numpy`: both import pandas.
"""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, arrow_strings, described
from stellar_dask.catalogs.columns.units import Numbers

Mask = NDArray[np.bool_]

NULL_SPELLINGS = [
    *("", "null", "NULL", "Null", "None", "none", "NaN", "nan", "NAN", "-nan"),
    *("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "\\N", "masked", "INDEF"),
    *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "...", "?", "~"),
]
NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_SEXAGESIMAL = re.compile(
    r"([+-]?)(\d{1,3})[ :hd°]+([0-5]?\d)"
    r"(?:[ :m']+([0-5]?\d(?:\.\d*)?|60\.?0*))?[sm\"']*"
)
_FILL_VALUE = 1e20  # What astropy and NumPy put in masked cells.
_NUMPY_TYPES = {
    pa.from_numpy_dtype(np.dtype(code)): np.dtype(code) for code in "bBhHiIqQfd"
}


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One contiguous array, with any dictionary decoded."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks == 1:
            column = column.chunk(0)
        else:
            column = pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])
    is_coded = isinstance(column, pa.DictionaryArray)
    return column.dictionary_decode() if is_coded else column


@cache
def is_text(kind: pa.DataType) -> bool:
    return "string" in str(kind).split("<")[0] or "binary" in str(kind).split("<")[0]


@cache
def can_hold_numbers(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return can_hold_numbers(kind.value_type)
    numeric = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return bool(numeric or kind in _NUMPY_TYPES or is_text(kind) or kind == pa.null())


def _bits(array: pa.Array, buffer: int) -> Mask:
    if not len(array):
        return np.zeros(0, np.bool_)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)
    bits = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(np.bool_)


def validity(array: pa.Array) -> Mask:
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count == 0)
    return _bits(array, 0)


def truths(array: pa.Array) -> Mask:
    """A boolean array in NumPy, false where it is null."""
    return _bits(array, 1) & validity(array)


def booleans(values: Mask, valid: Mask | None = None) -> pa.Array:
    return arrow_array(values.view(np.uint8), valid).cast(pa.bool_())


def raw_values(array: pa.Array) -> NDArray[Any]:
    """A numeric array's memory; what lies under a null is arbitrary."""
    dtype = _NUMPY_TYPES[array.type]
    if not len(array):
        return np.zeros(0, dtype)
    start = array.offset * dtype.itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array), start)


def where(keep: Mask, array: pa.Array) -> pa.Array:
    """`array`, null except where `keep` is true."""
    if keep.all():
        return array
    return array.take(arrow_array(np.arange(len(array)), keep))


def matches(text: pa.Array, pattern: str) -> Mask:
    return truths(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def all_match(text: pa.Array, pattern: str) -> bool:
    """Whether every cell but the nulls matches a pattern that takes no line break.

    One search of them all is several times quicker than a search of each.
    """
    text = text.drop_null().cast(pa.binary())
    cells = pa.ListArray.from_arrays(arrow_array(np.array([0, len(text)], "i4")), text)
    lines = pc.binary_join(cells, arrow_strings(["\n"]).cast(pa.binary())[0])
    breaks = pc.count_substring(lines, "\n")[0].as_py()
    return not len(text) or (
        breaks == len(text) - 1
        and bool(matches(lines, f"(?:(?:{pattern})\n)*(?:{pattern})")[0])
    )


def is_among(text: pa.Array, words: list[str]) -> Mask:
    return truths(pc.is_in(text, value_set=arrow_strings(words)))


def trimmed(array: pa.Array) -> pa.Array:
    """Text without its padding. Arrow raises if it is not UTF-8."""
    return pc.utf8_trim(array.cast(pa.string()), " \t\r\n\0\N{NO-BREAK SPACE}")


def filled_text(array: pa.Array) -> pa.Array:
    """Trimmed text, null where it spells a missing number."""
    text = trimmed(array)
    return where(~is_among(text, NULL_SPELLINGS), text)


def with_decimal_points(text: pa.Array) -> pa.Array:
    """Swap decimal commas for points; a point among commas is made unreadable."""
    return pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")


def numbers(
    array: pa.Array, decimal_comma: bool = False, sexagesimal_scale: float = 0.0
) -> tuple[Numbers, Mask | None]:
    """The values, NaN where missing, and which cells hold something else if any do.

    With a `sexagesimal_scale`, text such as 12:30:00 is read and multiplied by it.
    """
    if is_text(array.type):
        return _parsed(array, decimal_comma, sexagesimal_scale)
    if array.type not in (pa.float32(), pa.float64()):
        array = array.cast(pa.float64(), safe=False)
    values = raw_values(array)
    if array.null_count:
        # All bits set is a NaN, and this is several times quicker than np.where.
        unset = validity(array).view(np.int8) - np.int8(1)
        values = (values.view(f"i{values.itemsize}") | unset).view(values.dtype)
    return values, None


def column_numbers(column: pa.Array | pa.ChunkedArray) -> Numbers:
    """The values of a column that is known to hold numbers, NaN where missing."""
    return numbers(whole(column))[0]


def nan_as_null(array: pa.Array) -> pa.Array:
    return where(~np.isnan(column_numbers(array)), array)


def _parsed(
    array: pa.Array, decimal_comma: bool, sexagesimal_scale: float
) -> tuple[Numbers, Mask | None]:
    text = filled_text(array)
    if decimal_comma:
        text = with_decimal_points(text)
    is_number = matches(text, NUMBER)
    values, _ = numbers(where(is_number, text).cast(pa.float64()))
    odd = validity(text) & ~is_number
    if not odd.any():
        return values, None
    values = values.copy()
    cells = text.filter(booleans(odd)).to_pylist()
    values[odd] = [_unusual_number(cell, sexagesimal_scale) for cell in cells]
    return values, odd & np.isnan(values)


def _unusual_number(cell: str, sexagesimal_scale: float) -> float:
    if "No" in map(unicodedata.category, cell):  # Normalised, 10⁴ would be 104.
        return np.nan
    cell = unicodedata.normalize("NFKC", cell)
    cell = re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", cell)
    fortran = re.sub(r"(?<=[\d.])[dD](?=[+-]\d)", "e", cell)
    if re.fullmatch(NUMBER, fortran, re.ASCII):
        return float(fortran)
    cell = cell.replace("!", ".")  # In an angle, a point cannot mark thousands.
    angle = _SEXAGESIMAL.fullmatch(cell) if sexagesimal_scale else None
    if not angle:
        return np.nan
    size = int(angle[2]) + int(angle[3]) / 60 + float(angle[4] or 0) / 3600
    scale = 1.0 if re.search("[d°]", cell) else sexagesimal_scale
    return size * scale * (-1 if angle[1] == "-" else 1)


def without_sentinels(
    values: Numbers, is_logarithmic: bool, is_signed: bool = False
) -> tuple[Numbers, Mask | None]:
    """NaN for placeholders such as -9999, and which cells are infinite if any are.

    99 and -9.99 are placeholders only among magnitudes and other logarithms. Where
    -99.37 is a likely value, as among proper motions, every digit must be a nine.
    """
    low, high = (-9.9, 98.9) if is_logarithmic else (-98.9, 0.99 * _FILL_VALUE)
    if not len(values) or not (
        np.fmin.reduce(values) <= low or np.fmax.reduce(values) >= high
    ):
        return values, None
    at = np.flatnonzero((values <= low) | (values >= high))
    size = np.abs(values[at].astype(np.float64))
    power = 10 ** np.ceil(np.log10(size))
    is_nines = (size < power) & (size >= power - np.minimum(1.01, power * 0.0101))
    if is_signed:
        nines = (power[:, None] - (1, 0.1, 0.01, 0.001)).astype(np.float32)
        is_nines &= (size.astype(np.float32)[:, None] == nines).any(axis=1)
    is_fill = np.abs(size - _FILL_VALUE) <= 1e-6 * _FILL_VALUE
    at = at[is_nines | is_fill | np.isinf(size)]
    if not len(at):
        return values, None
    infinite = np.isinf(values)
    values = values.copy()
    values[at] = np.nan
    return values, infinite if infinite.any() else None


def from_numpy(values: NDArray[Any], mask: Mask | None = None) -> pa.Array:
    """An array of any byte order, null where it is masked."""
    if values.ndim > 1:
        flat = from_numpy(values.ravel(), None if mask is None else mask.ravel())
        return pa.FixedSizeListArray.from_arrays(flat, int(np.prod(values.shape[1:])))
    valid = None if mask is None else ~mask
    if values.dtype.kind in "iuf":
        native = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64
        return arrow_array(values.astype(native, copy=False), valid)
    if values.dtype.kind == "b":
        return booleans(values, valid)
    if values.dtype.kind == "S":
        text = _from_padded_bytes(values)
        return text if valid is None else where(valid, text)
    return from_objects(values, mask)


def from_objects(values: Any, mask: Mask | None = None) -> pa.Array:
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
    return where(raw_values(pc.binary_length(text)) > 0, text)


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
