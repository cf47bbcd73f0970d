"""What one-file formats share: plain column types, and records of one width."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stellar_dask.arrow import casts_to_text, label, plain_type

_INTEGERS = (pa.int16(), pa.int32(), pa.int64())

# Fields are filled one at a time, so a block of records should stay in the cache.
_BLOCK_ROWS = 2048

# What a file says of the run that made it, under names that FITS allows.
Labels = dict[str, str | bool]


@dataclass(frozen=True)
class PlainColumn:
    """A column of booleans, numbers or text, with its unit and meaning."""

    name: str
    type: pa.DataType
    unit: str
    description: str

    @classmethod
    def of(cls, field: pa.Field) -> Self:
        kind = _narrowed(plain_type(field.type))
        return cls(field.name, kind, label(field, "unit"), label(field, "description"))

    @property
    def is_text(self) -> bool:
        return bool(self.type == pa.string())

    def unit_in(self, standard: str) -> str:
        """As "fits" or "vounit" spells it; as it is, if that standard lacks it."""
        from astropy.units import DexUnit, Unit

        try:
            unit = Unit(self.unit)
            if isinstance(unit, DexUnit):  # Both have log(), which astropy lacks.
                return f"log({unit.physical_unit.to_string(standard)})"
            return str(unit.to_string(standard))
        except ValueError:
            return self.unit

    def convert(self, values: pa.ChunkedArray) -> pa.Array:
        """The values in this type. Dictionary-encoded text stays so."""
        array = values.combine_chunks()
        if pa.types.is_dictionary(array.type):
            if self.is_text and array.type.value_type == pa.string():
                return array
            array = array.dictionary_decode()
        if self.is_text and not casts_to_text(array.type):
            return pa.array(map(_as_text, array.to_pylist()), pa.string())
        return array.cast(self.type)


@dataclass
class Extent:
    """What a column holds, which a format of fixed-width rows must know first."""

    has_nulls: bool = False
    least: int = 0
    most: int = 0
    most_bytes: int = 1
    is_ascii: bool = True

    def include(self, values: pa.Array) -> None:
        self.has_nulls |= values.null_count > 0
        if pa.types.is_dictionary(values.type):
            values = values.dictionary
        if values.null_count == len(values):
            return
        if pa.types.is_integer(values.type):
            least, most = pc.min_max(values).as_py().values()
            self.least, self.most = min(self.least, least), max(self.most, most)
        else:
            longest = pc.max(pc.binary_length(values)).as_py()
            self.most_bytes = max(self.most_bytes, longest)
            self.is_ascii &= pc.all(pc.string_is_ascii(values)).as_py()


@dataclass(frozen=True)
class FixedColumn(PlainColumn):
    """A plain column whose every value fits one width, and leaves room for a null."""

    extent: Extent


class Encoding(Protocol):
    """Turns tables into a file's bytes."""

    def encode(self, table: pa.Table) -> memoryview:
        """The bytes of these rows; safe to call from several threads."""

    def frame(self, encoded: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
        """The whole file, around its rows."""


def fixed_columns(
    columns: list[PlainColumn], tables: Iterable[pa.Table]
) -> list[FixedColumn]:
    """`tables` must hold every column that `needs_measuring`."""
    extents = {column.name: Extent() for column in columns}
    for table in tables:
        for column in filter(needs_measuring, columns):
            extents[column.name].include(column.convert(table[column.name]))
    return [_fixed(column, extents[column.name]) for column in columns]


def needs_measuring(column: PlainColumn) -> bool:
    return column.is_text or pa.types.is_integer(column.type)


def _fixed(column: PlainColumn, extent: Extent) -> FixedColumn:
    kind = column.type
    if pa.types.is_integer(kind):
        # Signed, with the least value left free to stand for null; or else digits.
        kind = next((t for t in _INTEGERS if _holds(t, kind, extent)), pa.string())
        extent.most_bytes = max(len(str(extent.least)), len(str(extent.most)))
    return FixedColumn(column.name, kind, column.unit, column.description, extent)


def _holds(candidate: pa.DataType, original: pa.DataType, extent: Extent) -> bool:
    limits = np.iinfo(str(candidate))
    return bool(
        candidate.bit_width >= original.bit_width
        and limits.min < extent.least
        and extent.most <= limits.max
    )


def _narrowed(kind: pa.DataType) -> pa.DataType:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    return kind if any(test(kind) for test in tests) else pa.string()


def _as_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else json.dumps(value, default=str)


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
    if pa.types.is_dictionary(values.type) and len(values.dictionary) > len(values):
        values = values.dictionary_decode()
    if pa.types.is_dictionary(values.type):
        choices = np.append(_text_cells(values.dictionary, width), b"")
        return np.asarray(choices.take(values.indices.fill_null(-1).to_numpy()))
    # The "ascii" kernel counts bytes, which is what UTF-8 needs here.
    padded = pc.ascii_rpad(values.fill_null(""), width, "\0")
    return np.frombuffer(padded.buffers()[2], f"S{width}", len(values))
