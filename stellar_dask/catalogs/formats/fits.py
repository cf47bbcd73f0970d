"""FITS tables, binary or ASCII: astropy reads the header, and NumPy the rows."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, described
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.cells import from_numpy
from stellar_dask.catalogs.columns.matching import unique_names
from stellar_dask.catalogs.columns.passthrough import text_as
from stellar_dask.catalogs.formats.registry import BATCH_ROWS, Header, even_pieces
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.streams import damaged, open_stream
from stellar_dask.errors import InputError

_RECORD_BYTES = 2880
_BLOCK_BYTES = 1 << 19  # Stays in the cache while each column is picked out of it.
_NUMBERS = {
    "L": "u1",
    "B": "u1",
    "I": ">i2",
    "J": ">i4",
    "K": ">i8",
    "E": ">f4",
    "D": ">f8",
}
_OTHER_BYTES = {"A": 1, "X": 1 / 8, "C": 8, "M": 16, "P": 8, "Q": 16}
# A table's number among the HDUs, its keywords, and where its rows begin.
_Hdu = tuple[int, dict[str, Any], int]


@dataclass(frozen=True)
class _Column:
    code: str  # TFORM's letter; in lower case for an ASCII table.
    dtype: str
    offset: int
    null: int | str | None
    scale: float
    zero: float


@dataclass(frozen=True)
class _Table:
    start: int
    row_bytes: int
    rows: int
    columns: Mapping[str, _Column]


class FitsCatalogue:
    def __init__(self, file: InputFile, hdu: int | None) -> None:
        self._url = file.url
        with open_stream(file.url) as (stream, raw):
            self._is_gzipped = stream is not raw
            tables = _table_headers(stream)
            number, cards, start = _chosen_table(tables, hdu)
            self._table = table = _layout(cards, start)
            others = []
            if not self._is_gzipped:
                if start + table.rows * table.row_bytes > file.size_bytes:
                    raise damaged(f"it ends before the last of its {table.rows:,} rows")
                others = [str(at) for at, later, _ in tables if _has_rows(later)]
        notes = []
        if others and hdu is None:
            notes.append(
                f"Only the first of the file's {len(others) + 1} tables is read, in "
                f"HDU {number}. For another, give --hdu {' or '.join(others[:5])}."
            )
        fields = [
            described(
                name,
                _arrow_type(column),
                cards.get(f"TUNIT{at}"),
                cards.get(f"TCOMM{at}"),
            )
            for at, (name, column) in enumerate(table.columns.items(), 1)
        ]
        title = str(cards.get("EXTNAME", "")).replace("_", "/")
        self.header = Header(pa.schema(fields, metadata={"title": title}), table, notes)

    def sample(self, columns: Mapping[str, pa.DataType], rows: int) -> pa.Table:
        with open_stream(self._url) as (stream, _):
            stream.seek(self._table.start)
            return _read_rows(stream, self._table, columns, min(rows, self._table.rows))

    def split(self, chunk_rows: int) -> list[Piece]:
        rows = self._table.rows
        return even_pieces(rows, 1 if self._is_gzipped else -(-rows // chunk_rows))


def open_catalogue(file: InputFile, options: ReadOptions) -> FitsCatalogue:
    return FitsCatalogue(file, options.hdu)


def read(
    url: str, table: _Table, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    with open_stream(url) as (stream, raw):
        stream.seek(table.start + piece.first_row * table.row_bytes)
        for batch in even_pieces(piece.rows, piece.rows // BATCH_ROWS):
            yield _read_rows(stream, table, columns, batch.rows)
        while stream is not raw and stream.read(_BLOCK_BYTES):
            pass  # Gzip's checksum is at the very end.


def _has_rows(cards: dict[str, Any]) -> bool:
    return bool(cards.get("NAXIS2") and cards.get("TFIELDS"))


def _chosen_table(tables: Iterator[_Hdu], hdu: int | None) -> _Hdu:
    """The table in that HDU, or else the first that has rows."""
    passed = []
    for table in tables:
        if table[0] == hdu or (hdu is None and _has_rows(table[1])):
            return table
        passed.append(table)
    if not passed:
        raise damaged("it holds no table")
    if hdu is not None:
        numbers = " or ".join(str(number) for number, _, _ in passed)
        raise InputError(f"its HDU {hdu} is not a table. Give --hdu {numbers}.")
    return max(passed, key=lambda table: table[1].get("TFIELDS", 0))


def _table_headers(stream: BinaryIO) -> Iterator[_Hdu]:
    start = number = 0
    while stream.read(8) == (b"XTENSION" if start else b"SIMPLE  "):
        stream.seek(start)
        cards = _read_cards(stream)
        start = stream.tell()
        if cards.get("XTENSION") in ("BINTABLE", "TABLE") and not cards.get("ZIMAGE"):
            yield number, cards, start
        number += 1
        axes = [cards[f"NAXIS{axis + 1}"] for axis in range(cards["NAXIS"])]
        size = (math.prod(axes or [0]) + cards.get("PCOUNT", 0)) * abs(cards["BITPIX"])
        start += -(-size // (8 * _RECORD_BYTES)) * _RECORD_BYTES
        stream.seek(start)


def _read_cards(stream: BinaryIO) -> dict[str, Any]:
    from astropy.io import fits

    needed = re.compile(
        r"XTENSION|BITPIX|NAXIS\d*|PCOUNT|TFIELDS|EXTNAME|ZIMAGE|ZTABLE"
        r"|T(TYPE|FORM|UNIT|COMM|NULL|SCAL|ZERO|BCOL)\d+"
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            cards = fits.Header.fromfile(stream).cards
            found = {c.keyword: c.value for c in cards if needed.fullmatch(c.keyword)}
        sizes = ["BITPIX", "NAXIS", *(f"NAXIS{n + 1}" for n in range(found["NAXIS"]))]
        return found | {name: abs(int(found[name])) for name in sizes}
    except (ValueError, KeyError, TypeError, fits.VerifyError) as error:
        raise damaged(f"a FITS header cannot be read: {error}") from error


def _layout(cards: dict[str, Any], start: int) -> _Table:
    if cards.get("ZTABLE"):
        raise InputError("its table is tile-compressed. Unpack it with funpack.")
    numbers = range(1, cards.get("TFIELDS", 0) + 1)
    columns, offset = [], 0
    for number in numbers:
        code, dtype = _cell_type(str(cards.get(f"TFORM{number}")), cards["XTENSION"])
        offset = (
            cards.get(f"TBCOL{number}", offset + 1) - 1 if code.islower() else offset
        )
        null = cards.get(f"TNULL{number}")
        scale, zero = cards.get(f"TSCAL{number}", 1), cards.get(f"TZERO{number}", 0)
        columns.append(_Column(code, dtype, offset, null, scale, zero))
        offset += np.dtype(dtype).itemsize
    if not columns or offset > cards["NAXIS1"]:
        raise damaged("its columns do not fit its rows")
    shapes = [np.dtype(c.dtype).shape for c in columns if c.code in _NUMBERS]
    if cards["NAXIS2"] == 1 and shapes and all(shapes):
        raise InputError(
            "each of its columns is one array, as in TOPCAT's colfits. Save it from "
            "TOPCAT as fits."
        )
    names = unique_names(str(cards.get(f"TTYPE{number}", "")) for number in numbers)
    named = dict(zip(names, columns, strict=True))
    return _Table(start, cards["NAXIS1"], cards["NAXIS2"], named)


def _cell_type(form: str, extension: str) -> tuple[str, str]:
    match = re.match(r"\s*(\d*)([LBIJKEDAXCMPQF])(\d*)", form.upper())
    if not match or (match[2] == "F" and extension != "TABLE"):
        raise damaged(f"a column has the format {form!r}")
    repeat, code = int(match[1] or 1), match[2]
    if extension == "TABLE":
        return code.lower(), f"S{match[3] or 1}"
    if code in _NUMBERS and repeat:
        return code, _NUMBERS[code] if repeat == 1 else f"({repeat},){_NUMBERS[code]}"
    size = math.ceil(repeat * _OTHER_BYTES.get(code, 0))
    return (code, f"S{size}") if code == "A" and size else ("X", f"V{size}")


def _arrow_type(column: _Column) -> pa.DataType:
    if column.code == "X":
        return pa.struct([])  # Refused if it is kept or taken for an input.
    return _to_arrow(np.zeros(0, _native(column)), column).type


def _native(column: _Column) -> np.dtype[Any]:
    return np.dtype(column.dtype.replace(">", "="))


def _read_rows(
    stream: BinaryIO, table: _Table, names: Iterable[str], rows: int
) -> pa.Table:
    columns = {name: table.columns[name] for name in names}
    for name, column in columns.items():
        if column.code == "X":
            raise InputError(
                f"column '{name}' holds bits, complex numbers or arrays of varying "
                "length, which cannot be kept. Leave it out."
            )
    arrays = {name: np.empty(rows, _native(each)) for name, each in columns.items()}
    block_rows = max(_BLOCK_BYTES // table.row_bytes, 256)
    for first in range(0, rows, block_rows):
        count = min(block_rows, rows - first)
        block = stream.read(count * table.row_bytes)
        if len(block) < count * table.row_bytes:
            raise damaged(f"it ends before the last of its {table.rows:,} rows")
        for name, column in columns.items():
            arrays[name][first : first + count] = np.ndarray(
                count, column.dtype, block, column.offset, (table.row_bytes,)
            )
    converted = {name: _to_arrow(arrays[name], columns[name]) for name in columns}
    return pa.table(converted or {"": pa.nulls(rows)})


def _to_arrow(values: NDArray[Any], column: _Column) -> pa.Array:
    if values.ndim > 1:
        flat = _to_arrow(values.ravel(), column)
        return pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
    if column.code == "L":
        return cells.booleans(values == ord("T"), values != 0)
    if column.code in "Aa":
        return from_numpy(values)
    if column.code.islower():
        text = from_numpy(
            np.strings.replace(values, b"D", b"E") if len(values) else values
        )
        text = cells.where(
            ~cells.is_among(cells.trimmed(text), [str(column.null).strip()]), text
        )
        return text_as(text, pa.int64() if column.code == "i" else pa.float64(), False)
    is_integer = values.dtype.kind in "iu"
    valid = (
        values != column.null if is_integer and isinstance(column.null, int) else None
    )
    if column.scale == 1 and column.zero == 2**63 and column.code == "K":
        values = values.view(np.uint64) ^ np.uint64(2**63)
    elif is_integer and column.scale == 1 and column.zero and column.zero % 1 == 0:
        values = values.astype(np.int64) + int(column.zero)
    elif (column.scale, column.zero) != (1, 0):
        values = values.astype(np.float64) * column.scale + column.zero
    return arrow_array(values, valid)
