"""VOTables in TABLEDATA, BINARY or BINARY2, streamed through expat.

astropy's reader holds the whole file, drops a cut-off last row without a word, and
fetches any address that a STREAM names.
"""

import binascii
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import BinaryIO
from xml.parsers import expat

import pyarrow as pa

from stellar_dask.arrow import described
from stellar_dask.catalogs.faults import damaged, reading_errors
from stellar_dask.catalogs.formats import Header
from stellar_dask.catalogs.headings import unique_names
from stellar_dask.catalogs.source import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.streams import open_stream
from stellar_dask.catalogs.text_types import text_as
from stellar_dask.catalogs.votable_cells import Field, binary_rows, text_rows
from stellar_dask.errors import InputError

_BLOCK_BYTES = 1 << 20
_ENCODINGS = ("TABLEDATA", "BINARY", "BINARY2")


class _Document:
    """One pass through a VOTable. Opening it reads as far as the first rows."""

    def __init__(self, stream: BinaryIO) -> None:
        self.fields: list[Field] = []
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
                raise damaged("its last row stops short")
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
            self.title = attributes.get("name", "")
            self._stated_rows = attributes.get("nrows")
        elif tag == "FIELD":
            self.fields.append(Field.from_attributes(attributes))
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
        elif tag == "FIELD":
            self._within_field = False
        elif tag == "STREAM":
            self._base64 += "".join(self._take_text().split())
            self._within_stream = False
        elif self._has_failed:
            raise InputError(
                "it is the answer to a query that failed "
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
                "The server cut this table short at its row limit: the query had more."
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
