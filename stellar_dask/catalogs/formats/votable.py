"""VOTables (version 1.5) in TABLEDATA, BINARY or BINARY2, streamed through expat.

astropy's reader holds the whole file, drops a cut-off last row without a word, and
fetches any address that a STREAM names.
"""

import binascii
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO, Self
from xml.parsers import expat

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, arrow_strings, described
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.matching import unique_names
from stellar_dask.catalogs.columns.passthrough import text_as
from stellar_dask.catalogs.formats.csv_rows import LONGEST_ROW_BYTES
from stellar_dask.catalogs.formats.registry import Header
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.streams import damaged, open_stream, reading_errors
from stellar_dask.errors import InputError

_NUMBERS = {
    "unsignedByte": "u1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "float": "f4",
    "double": "f8",
}
_BITS = {name: 8 * int(code[1]) for name, code in _NUMBERS.items()} | {
    "boolean": 8,
    "bit": 1,
    "char": 8,
    "unicodeChar": 16,
    "floatComplex": 64,
    "doubleComplex": 128,
}
_CODECS = {"char": "utf-8", "unicodeChar": "utf-16-be"}
_TRUTHS = {"t": "true", "1": "true", "f": "false", "0": "false"}

_BLOCK_BYTES = 1 << 20
_ENCODINGS = ("TABLEDATA", "BINARY", "BINARY2")


@dataclass(frozen=True)
class VOTableField:
    """A column. Each cell holds `count` items, unless it gives its own count first."""

    name: str
    datatype: str
    count: int
    is_variable: bool
    unit: str
    null: str | None = None
    description: str = ""

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, str]) -> Self:
        name = attributes.get("name") or attributes.get("ID", "")
        datatype, size = attributes.get("datatype", ""), attributes.get("arraysize", "")
        if datatype not in _BITS or not re.fullmatch(r"(\d+x)*\d*\*?", size):
            raise damaged(f"column {name!r} has the type {datatype!r}[{size}]")
        count = math.prod(map(int, re.findall(r"\d+", size)))
        return cls(name, datatype, count, "*" in size, attributes.get("unit", ""))

    @property
    def is_scalar(self) -> bool:
        return self.count == 1 and not self.is_variable

    def size_bytes(self, count: int) -> int:
        return (count * _BITS[self.datatype] + 7) // 8

    def arrow_type(self, is_text: bool) -> pa.DataType:
        if self.datatype in _NUMBERS:
            item = pa.from_numpy_dtype(np.dtype(_NUMBERS[self.datatype]))
            return (
                item if self.is_scalar else pa.string() if is_text else pa.list_(item)
            )
        if self.datatype in ("boolean", "bit") and self.is_scalar:
            return pa.bool_()
        return pa.string() if is_text or self.datatype in _CODECS else pa.binary()


class _Document:
    """One pass through a VOTable. Opening it reads as far as the first rows."""

    def __init__(self, stream: BinaryIO) -> None:
        self.fields: list[VOTableField] = []
        self.title = self.encoding = ""
        self.is_cut_by_server = self.is_finished = False
        self._stream = stream
        self._stated_rows: str | None = None
        self._within_field = self._within_stream = self._has_failed = False
        self._text: list[str] = []
        self._row: list[str] = []
        self._rows: list[list[str]] = []
        self._base64 = ""
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text.append
        while not (self.encoding or self.is_finished):
            self._feed()
        if not self.fields:
            raise damaged("it holds no table")
        self.names = unique_names(field.name for field in self.fields)

    def schema(self) -> pa.Schema:
        is_text = self.encoding == "TABLEDATA"
        fields = [
            described(name, field.arrow_type(is_text), field.unit, field.description)
            for name, field in zip(self.names, self.fields, strict=True)
        ]
        return pa.schema(fields, metadata={"title": self.title})

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        chosen = {name: self.names.index(name) for name in columns or self.names[:1]}
        rest, count = b"", 0
        while True:
            if self.encoding == "TABLEDATA":
                table, self._rows = text_rows(self._rows, self.fields, chosen), []
            else:
                has_mask = self.encoding == "BINARY2"
                table, rest = binary_rows(
                    rest + self._decoded(), self.fields, chosen, has_mask
                )
            count += table.num_rows
            if self.is_finished and (rest or self._base64):
                raise damaged("its last row is incomplete")
            if self.is_finished and self._stated_rows not in (None, str(count)):
                raise damaged(f"it has {count} rows but states {self._stated_rows}")
            yield table
            if self.is_finished:
                return
            self._feed()

    def _feed(self) -> None:
        block = self._stream.read(_BLOCK_BYTES)
        self.is_finished = len(block) < _BLOCK_BYTES
        try:
            self._parser.Parse(block, self.is_finished)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise damaged(f"XML: {error}") from error
        if self.is_finished:
            del self._parser  # Its handlers would keep us, and the stream, in a cycle.

    def _decoded(self) -> bytes:
        if self._within_stream:
            self._base64 += "".join(self._take_text().split())
        whole = len(self._base64) // 4 * 4
        text, self._base64 = self._base64[:whole], self._base64[whole:]
        try:
            return binascii.a2b_base64(text, strict_mode=True)
        except ValueError as error:
            raise damaged(f"base64: {error}") from error

    def _take_text(self) -> str:
        text = "".join(self._text)
        self._text.clear()
        return text

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._text.clear()
        if tag == "TD" or tag == "TR":
            return
        tag = tag.rpartition(":")[2]
        if tag == "TABLE" and self.fields:
            raise InputError("it holds more than one table. Save each in its own file.")
        if tag == "TABLE":
            self.title += f" {attributes.get('name', '')}"
            self._stated_rows = attributes.get("nrows")
        elif tag == "FIELD":
            self.fields.append(VOTableField.from_attributes(attributes))
            self._within_field = True
        elif tag == "VALUES" and self._within_field:
            self.fields[-1] = replace(self.fields[-1], null=attributes.get("null"))
        elif tag in _ENCODINGS:
            self.encoding = tag
        elif tag == "STREAM":
            if "href" in attributes or not self.encoding:
                raise InputError(
                    "its rows are in another file or in FITS. Give that file, or save "
                    "the table as TABLEDATA or BINARY2."
                )
            self._within_stream = True
        elif attributes.get("name") == "QUERY":  # It names the release's tables.
            self.title += f" {attributes.get('value', '')}"
        elif attributes.get("name") == "QUERY_STATUS":
            self._has_failed = attributes.get("value") == "ERROR"
            self.is_cut_by_server |= attributes.get("value") == "OVERFLOW"

    def _end(self, tag: str) -> None:
        tag = tag if tag == "TD" else tag.rpartition(":")[2]
        if tag == "TD":
            self._row.append(self._take_text())
        elif tag == "TR":
            self._rows.append(self._row)
            self._row = []
        elif tag == "DESCRIPTION" and self._within_field:
            self.fields[-1] = replace(self.fields[-1], description=self._take_text())
        elif tag == "DESCRIPTION" and not self.fields:
            self.title += f" {self._take_text()}"
        elif tag == "FIELD":
            self._within_field = False
        elif tag == "STREAM":
            self._base64 += "".join(self._take_text().split())
            self._within_stream = False
        elif self._has_failed:
            raise InputError(
                "it is the response to a query that failed "
                f"({self._take_text().strip()[:300]!r}). Run the query again."
            )


class VOTableCatalogue:
    def __init__(self, file: InputFile) -> None:
        self._file = file
        with open_stream(file.url) as (stream, _):
            document = _Document(stream)
        is_text = document.encoding == "TABLEDATA"
        self.header = Header(document.schema(), is_text=is_text)
        self._piece = Piece(0, 0, counted=False)  # Sampling improves on this.

    def sample(self, columns: Mapping[str, pa.DataType], rows: int) -> pa.Table:
        tables: list[pa.Table] = []
        with open_stream(self._file.url) as (stream, raw):
            document = _Document(stream)
            for table in document.tables(list(columns)):
                tables.append(table)
                if sum(map(len, tables)) >= rows or len(tables) == 4:
                    break
            share = 1 if document.is_finished else raw.tell() / self._file.size_bytes
        sample = pa.concat_tables(tables)
        self._piece = Piece(0, int(len(sample) / share), document.is_finished)
        if document.is_cut_by_server:
            self.header.notes.append(
                "The server truncated this table at its row limit: the query had more."
            )
        return sample.slice(0, rows)

    def split(self, chunk_rows: int) -> list[Piece]:
        return [self._piece]


def open_catalogue(file: InputFile, options: ReadOptions) -> VOTableCatalogue:
    return VOTableCatalogue(file)


def read(
    url: str, details: None, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    with open_stream(url) as (stream, _):
        yield from _Document(stream).tables(list(columns))


def parse_votable(content: bytes) -> pa.Table:
    """A whole VOTable in its declared types, with its own unit strings."""
    with reading_errors("The VOTable"):
        document = _Document(io.BytesIO(content))
        schema = document.schema()
        table = pa.concat_tables(document.tables(document.names))
        if document.encoding == "TABLEDATA":
            arrays = [
                text_as(table[each.name].combine_chunks(), each.type, False)
                for each in schema
            ]
            return pa.Table.from_arrays(arrays, schema=schema)
        return pa.Table.from_arrays(table.columns, schema=schema)


def text_rows(
    rows: Sequence[Sequence[str]],
    fields: Sequence[VOTableField],
    chosen: Mapping[str, int],
) -> pa.Table:
    """TABLEDATA's cells as bytes, like those of any other text file."""
    if any(len(row) != len(fields) for row in rows):
        raise damaged(f"a row does not have {len(fields)} cells")
    arrays = {}
    for name, at in chosen.items():
        texts, field = [row[at] for row in rows], fields[at]
        if field.arrow_type(True) == pa.bool_():
            texts = [_TRUTHS.get(text.strip()[:1].lower(), "") for text in texts]
        elif field.null is not None:
            texts = ["" if text.strip() == field.null else text for text in texts]
        arrays[name] = arrow_strings(texts).cast(pa.binary())
    return pa.table(arrays)


def binary_rows(
    data: bytes,
    fields: Sequence[VOTableField],
    chosen: Mapping[str, int],
    has_mask: bool,
) -> tuple[pa.Table, bytes]:
    """The whole rows in `data`, and the bytes left over."""
    # A row is runs of fixed width, each but the last ended by a cell of any length.
    widths, places = [(len(fields) + 7) // 8 * has_mask], []
    variable: list[VOTableField] = []
    for field in fields:
        places.append((len(variable), widths[-1]))
        widths[-1] += 4 if field.is_variable else field.size_bytes(field.count)
        if field.is_variable:
            variable.append(field)
            widths.append(0)
    runs, used = _run_starts(data, widths, variable)
    if len(data) - used > LONGEST_ROW_BYTES:
        raise damaged("a row has no end")
    codes = np.frombuffer(data, np.uint8)
    arrays = {}
    for name, at in chosen.items():
        field, (run, offset) = fields[at], places[at]
        starts = runs[:, run] + offset + 4 * field.is_variable
        ends = (
            runs[:, run + 1]
            if field.is_variable
            else starts + field.size_bytes(field.count)
        )
        array = _binary_cells(data, field, starts, ends)
        if has_mask:
            array = cells.where(
                codes[runs[:, 0] + at // 8] & (128 >> at % 8) == 0, array
            )
        arrays[name] = array
    return pa.table(arrays), data[used:]


def _run_starts(
    data: bytes, widths: list[int], variable: list[VOTableField]
) -> tuple[NDArray[np.int64], int]:
    """Where each run of each whole row begins, and where the last such row ends."""
    starts: list[int] = []
    used = 0
    while used < len(data):
        at, row = used, [used]
        for width, field in zip(widths, variable, strict=False):
            at += width
            at += field.size_bytes(int.from_bytes(data[at - 4 : at]))
            row.append(at)
        if not used < at + widths[-1] <= len(data):
            break
        starts += row
        used = at + widths[-1]
    return np.array(starts, np.int64).reshape(-1, len(widths)), used


def _binary_cells(
    data: bytes, field: VOTableField, starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> pa.Array:
    kind, codes = field.arrow_type(False), np.frombuffer(data, np.uint8)
    if kind == pa.bool_():
        marks = codes[starts]
        if field.datatype == "bit":
            return cells.booleans(marks != 0)
        return cells.booleans(
            np.isin(marks, list(b"Tt1")), np.isin(marks, list(b"Tt1Ff0"))
        )
    if field.is_scalar and field.datatype in _NUMBERS:
        dtype = np.dtype(_NUMBERS[field.datatype])
        values = codes[starts[:, None] + np.arange(dtype.itemsize)]
        values = values.view(dtype.newbyteorder(">")).ravel().astype(dtype)
        has_null = re.fullmatch(r"[-+]?\d+", field.null or "")
        return arrow_array(values, values != int(has_null[0]) if has_null else None)
    parts = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    if field.datatype in _CODECS:
        codec = _CODECS[field.datatype]
        texts = [part.decode(codec).partition("\0")[0].strip() for part in parts]
        return cells.where(
            np.array([*map(bool, texts)], np.bool_), arrow_strings(texts)
        )
    if field.datatype in _NUMBERS:
        code = ">" + _NUMBERS[field.datatype]
        return pa.array([np.frombuffer(part, code).tolist() for part in parts], kind)
    return pa.array(parts, kind)
