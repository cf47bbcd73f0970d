"""Add columns to a text table in its own dialect, leaving its bytes as they are."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from stellar_dask.catalogs.cells import NUMBER
from stellar_dask.catalogs.formats.csv_header import Dialect
from stellar_dask.catalogs.formats.csv_rows import CACHED_BYTES, scan
from stellar_dask.results.export.csv import FORMULA_START
from stellar_dask.schema import Column

_FORMULA = re.compile(FORMULA_START.encode())
# These begin like formulas but run nothing: numbers, sexagesimal angles and rules.
_HARMLESS = re.compile(
    rb"%b|[+-]\d\d?[ :d]\d\d?([ :m]\d\d?)?([.,]\d*)?s?|[-=\s]*"
    % NUMBER.replace(r"\.", "[.,]").encode()
)
_LINE = re.compile(rb"[^\r\n]+")
_ECSV_COLUMNS = re.compile(rb"(?m)^# datatype:\s*\n(# +-).*\n(?:# [- ].*\n)*")


def with_columns(
    content: bytes,
    dialect: Dialect,
    columns: Mapping[str, Column],
    tables: Iterable[pa.Table],
) -> bytes:
    """`tables` hold one row for each of the file's. Formulas get an apostrophe."""
    lines = _Lines(content, dialect)
    start, end = dialect.header
    end = start + len(content[start:end].rstrip(b"\r\n"))
    bom = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
    blanks = lines.delimiter.join([lines.blank] * len(columns))
    names = lines.delimiter.join(name.encode() for name in columns)
    out = io.BytesIO()
    out.write(bom + _declared(lines.other(content[len(bom) : start]), columns))
    out.write(lines.row(content[start:end], names))
    units = content[end : dialect.body]
    out.write(_LINE.sub(lambda line: lines.row(line[0], blanks), units))
    done = dialect.body
    added = (cells for table in tables for cells in lines.cells_of(table))
    for (start, end), cells in zip(_row_spans(content, dialect), added, strict=True):
        out.write(lines.other(content[done:start]))
        out.write(lines.row(content[start:end], cells))
        done = end
    out.write(lines.other(content[done:]))
    return out.getvalue()


def _row_spans(content: bytes, dialect: Dialect) -> Iterator[tuple[int, int]]:
    stream = io.BytesIO(content)
    stream.seek(dialect.body)
    for records in scan(stream, dialect.delimiter, len(dialect.names), CACHED_BYTES):
        base = dialect.body + records.offset
        starts, ends = base + records.starts, base + records.ends
        yield from zip(starts.tolist(), ends.tolist(), strict=True)


def _declared(top: bytes, columns: Mapping[str, Column]) -> bytes:
    """An ECSV header must list every column."""
    listed = _ECSV_COLUMNS.search(top) if top.startswith(b"# %ECSV") else None
    if not listed:
        return top
    entries = (
        {"name": name, "datatype": c.dtype} | ({"unit": c.unit} if c.unit else {})
        for name, c in columns.items()
    )
    lines = (b"%b %b\n" % (listed[1], json.dumps(e).encode()) for e in entries)
    return top[: listed.end()] + b"".join(lines) + top[listed.end() :]


class _Lines:
    def __init__(self, content: bytes, dialect: Dialect) -> None:
        self.delimiter = dialect.delimiter.encode()
        self.width = len(dialect.names)
        is_spaced = self.delimiter == b" "
        self.blank = b'""' * is_spaced
        quoted, edge = rb'"(?:[^"]|"")*+"', re.escape(self.delimiter)
        self.cell = re.compile(
            rb"%b\S*|\S+" % quoted
            if is_spaced
            else rb"(?<![^%b])(?:%b)?[^%b]*" % (edge, quoted, edge)
        )
        # Most rows are as wide as the header, and hold only numbers and plain words.
        word = rb'[A-Za-z\d][^"%b]*+' % (rb"\s" if is_spaced else edge)
        plain = rb'(?>%b|%b|"%b"|%b)' % (word, NUMBER.encode(), word, self.blank)
        self.plain_row = re.compile(
            rb"(?:%b%b){%d}%b" % (plain, edge, self.width - 1, plain)
        )
        # Whole numbers show no decimal mark, but semicolons go with commas.
        self.decimal_comma = dialect.decimal_comma or (
            self.delimiter == b";" and not re.search(rb"\d\.\d", content)
        )

    def row(self, line: bytes, added: bytes) -> bytes:
        """A short row is padded, and a long row's surplus follows what is added."""
        if self.plain_row.fullmatch(line):
            return line + self.delimiter + added
        line = self._guarded(line)
        ends = [cell.end() for cell in self.cell.finditer(line)]
        cut = ends[self.width - 1] if len(ends) > self.width else len(line)
        padding = (self.delimiter + self.blank) * (self.width - len(ends))
        return line[:cut] + padding + self.delimiter + added + line[cut:]

    def other(self, text: bytes) -> bytes:
        """Line ends, titles and comments, which a spreadsheet shows as cells too."""
        if text in (b"\n", b"\r\n"):
            return text
        return _LINE.sub(lambda line: self._guarded(line[0]), text)

    def _guarded(self, line: bytes) -> bytes:
        is_comment = self.delimiter == b" " and line.startswith(b"#")
        if is_comment or not re.search(rb"[-=+@\t\r]", line):
            return line
        return self.cell.sub(lambda cell: _as_text(cell[0]), line)

    def cells_of(self, table: pa.Table) -> list[bytes]:
        """Each row's cells, joined."""
        texts = [self._texts(column) for column in table.columns]
        joined = pc.binary_join_element_wise(*texts, self.delimiter.decode())
        rows: list[bytes] = joined.cast(pa.binary()).to_pylist()
        return rows

    def _texts(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        texts = column.cast(pa.string())
        if self.decimal_comma and pa.types.is_floating(column.type):
            texts = pc.replace_substring(texts, ".", ",")
            if self.delimiter == b",":
                texts = pc.binary_join_element_wise('"', texts, '"', "")
        return texts.fill_null(self.blank.decode())


def _as_text(cell: bytes) -> bytes:
    text = cell.replace(b'"', b"")
    if not _FORMULA.match(text) or _HARMLESS.fullmatch(text.strip()):
        return cell
    return b"\"'" + cell[1:] if cell.startswith(b'"') else b"'" + cell
