"""CSV, TSV, ECSV and VizieR's text, plain or gzipped, through Arrow's CSV parser."""

import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import compress, pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from stellar_dask.arrow import arrow_array
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.headings import is_quantity
from stellar_dask.catalogs.formats.csv_header import (
    Dialect,
    has_rows,
    read_top,
    require_no_second_header,
)
from stellar_dask.catalogs.formats.csv_rows import (
    CACHED_BYTES,
    LONGEST_ROW_BYTES,
    Records,
    find_records,
    scan,
)
from stellar_dask.catalogs.formats.registry import Header, OpenCatalogue, reader_for
from stellar_dask.catalogs.formats.signatures import fixed_width_format
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.standardise import MALFORMED_COLUMN
from stellar_dask.catalogs.streams import open_stream
from stellar_dask.errors import InputError

BLOCK_BYTES = 1 << 22
_HEAD_BYTES = 1 << 20
_TOTALS = re.compile(
    rb'"?(grand )?(totals?|sum|mean|average)\b[:"]*[,;\t]', re.IGNORECASE
)


Opener = Callable[[str], AbstractContextManager[tuple[BinaryIO, BinaryIO]]]


class _FixedWidth(Exception):
    """The file is in the format that this names."""


class TextCatalogue:
    def __init__(
        self, file: InputFile, options: ReadOptions, open_text: Opener = open_stream
    ) -> None:
        self._file, self._open_text = file, open_text
        with open_text(file.url) as (stream, raw):
            head = stream.read(_HEAD_BYTES)
            if format := fixed_width_format(file.url, head):
                raise _FixedWidth(format)
            while not has_rows(head) and _HEAD_BYTES <= len(head) < LONGEST_ROW_BYTES:
                more = stream.read(len(head))
                if not more:
                    break
                head += more
            self._is_whole = not stream.read(1)
            self._is_gzipped = stream is not raw
        mentioned = [*options.columns.values(), *options.keep]
        self._dialect, schema = read_top(head, mentioned)
        self._head = head
        self.header = Header(
            schema,
            self._dialect,
            is_text=True,
            decimal_comma=self._dialect.decimal_comma,
        )

    def _first_records(self) -> Records:
        dialect = self._dialect
        text = self._head[dialect.body :] + b"\n" * self._is_whole
        return find_records(text, 0, dialect.delimiter, len(dialect.names))[0]

    def sample(self, columns: Mapping[str, pa.DataType], rows: int) -> pa.Table:
        records = self._first_records()
        first = replace(records, starts=records.starts[:rows], ends=records.ends[:rows])
        return _parse(first, self._dialect, columns)

    def split(self, chunk_rows: int) -> list[Piece]:
        """Byte ranges, cut between rows; a gzipped file can be read only in order."""
        if self._is_gzipped and not self._is_whole:
            return [Piece(0, self._estimated_rows(), False, self._dialect.body)]
        if self._is_gzipped:
            return self._counted(io.BytesIO(self._head), len(self._head))
        with self._open_text(self._file.url) as (stream, _):
            return self._counted(stream, chunk_rows)

    def _counted(self, stream: BinaryIO, chunk_rows: int) -> list[Piece]:
        dialect = self._dialect
        stream.seek(dialect.body)
        starts: list[int] = []
        rows, stop, last_row = 0, dialect.body, b""
        left_out = 0
        for records in scan(
            stream, dialect.delimiter, len(dialect.names), CACHED_BYTES
        ):
            base = dialect.body + records.offset
            starts += (base + records.starts[-rows % chunk_rows :: chunk_rows]).tolist()
            rows += len(records)
            left_out += sum(map(self._is_like_a_row, records.comments))
            stop, last_row = base + int(records.ends[-1]) + 1, records.row(-1)
        if rows > 2 and _TOTALS.match(last_row):
            raise InputError(
                f"its last row, {last_row[:40].decode(errors='replace')!r}, is a total "
                "and not a star. Delete that row."
            )
        if left_out:
            self.header.notes.append(
                f"Rows that begin with # are comments, and are left out: {left_out:,}."
            )
        edges = [*(starts or [stop]), stop]
        return [
            Piece(at * chunk_rows, min(chunk_rows, rows - at * chunk_rows), True, *span)
            for at, span in enumerate(pairwise(edges))
        ]

    def _is_like_a_row(self, comment: bytes) -> bool:
        delimiter, width = self._dialect.delimiter, len(self._dialect.names)
        cells = comment.split(None if delimiter == " " else delimiter.encode())
        return len(cells) >= width and bool(re.search(rb"\d", comment))

    def _estimated_rows(self) -> int:
        from isal import isal_zlib

        body = self._head[self._dialect.body :]
        packed_bytes = len(isal_zlib.compress(body, 3))
        return len(self._first_records()) * self._file.size_bytes // packed_bytes


def open_catalogue(file: InputFile, options: ReadOptions) -> OpenCatalogue:
    try:
        return TextCatalogue(file, options)
    except _FixedWidth as found:
        format = str(found)
    return reader_for(format).open_catalogue(file, replace(options, format=format))


def read(
    url: str, dialect: Dialect, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    with open_stream(url) as (stream, _):
        yield from read_stream(stream, dialect, piece, columns)


def read_stream(
    stream: BinaryIO, dialect: Dialect, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    size = piece.stop - piece.start if piece.counted else None
    stream.seek(piece.start)
    for records in scan(
        stream, dialect.delimiter, len(dialect.names), BLOCK_BYTES, size
    ):
        yield _parse(records, dialect, columns)


def _parse(
    records: Records, dialect: Dialect, columns: Mapping[str, pa.DataType]
) -> pa.Table:
    """One table row for each record. Where any cell is odd, all are left as bytes."""
    table = _parsed_rows(records, dialect, columns)
    for line in (*records.comments, *map(records.row, _wordy_rows(table, columns))):
        require_no_second_header(line, dialect)
    return table


def _wordy_rows(table: pa.Table, columns: Mapping[str, pa.DataType]) -> list[int]:
    """The rows that are malformed, or have words where two numbers should be."""
    if not all(pa.types.is_binary(table[name].type) for name in columns):
        return []
    words = np.zeros(len(table), np.intp)
    for name, kind in columns.items():
        if kind == pa.float64() or is_quantity(name):
            column = cells.whole(table[name])
            is_word = cells.matches(column, r"\s*[\[A-Za-z].*")
            words += is_word & ~cells.matches(column, r"(?i)\s*(null|nan?|none|n/a)\s*")
    if MALFORMED_COLUMN in table.column_names:
        words += 2 * cells.truths(cells.whole(table[MALFORMED_COLUMN]))
    rows: list[int] = np.flatnonzero(words > 1).tolist()
    return rows


def _parsed_rows(
    records: Records, dialect: Dialect, columns: Mapping[str, pa.DataType]
) -> pa.Table:
    as_bytes = dict.fromkeys(columns, pa.binary())
    if not len(records):
        return pa.table({name: pa.nulls(0, pa.binary()) for name in columns})
    if dialect.delimiter == " ":
        records = _single_spaced(records, len(dialect.names))
    text, shown = _text_with(records, dialect, columns)
    for types in (columns, as_bytes):
        try:
            return _arrow_table(text, shown, types)
        except pa.ArrowInvalid:
            continue
    is_sound = records.widths(dialect.delimiter) == len(dialect.names)
    if is_sound.any():
        table = _arrow_table(records.joined(is_sound), dialect, as_bytes)
        table = table.take(arrow_array(np.cumsum(is_sound).clip(1) - 1, is_sound))
    else:
        table = pa.table(
            {name: pa.nulls(len(records), pa.binary()) for name in columns}
        )
    return table.append_column(MALFORMED_COLUMN, cells.booleans(~is_sound))


def _text_with(
    records: Records, dialect: Dialect, columns: Collection[str]
) -> tuple[bytes | memoryview, Dialect]:
    """The rows and their dialect, without the other columns if those are many."""
    chosen = np.array([name in columns for name in dialect.names])
    chosen[-1] = True
    if 1 < chosen.sum() < len(chosen) / 3 and (
        text := records.narrowed(dialect.delimiter, chosen)
    ):
        return text, replace(dialect, names=tuple(compress(dialect.names, chosen)))
    return records.joined(), dialect


def _single_spaced(records: Records, width: int) -> Records:
    """Columns aligned by runs of spaces, with one space between cells."""
    rows = records.joined()
    if not _is_padded(rows):
        return records
    parts = re.split(rb'((?<![^ \t\r\n])"[^"]*(?:""[^"]*)*")', bytes(rows))
    parts[::2] = [
        re.sub(rb" ?([\r\n]) ?", rb"\1", re.sub(rb"[ \t]+", b" ", part))
        for part in parts[::2]
    ]
    return find_records(b"".join(parts).lstrip(b" "), 0, " ", width, keep_bare=True)[0]


def _is_padded(rows: bytes | memoryview) -> bool:
    """Whether there is a tab, or a space beside another or at either end of a line."""
    codes = np.frombuffer(rows, np.uint8)
    is_space, is_blank = codes == ord(" "), codes <= ord(" ")
    return bool(
        is_space[0]
        or (codes == ord("\t")).any()
        or (is_space[1:] & is_blank[:-1]).any()
        or (is_space[:-1] & is_blank[1:]).any()
    )


def _arrow_table(
    text: bytes | memoryview, dialect: Dialect, types: Mapping[str, pa.DataType]
) -> pa.Table:
    return arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)),
        # One block, so that Arrow need not look for the ends of rows a second time.
        arrow_csv.ReadOptions(
            use_threads=False, block_size=len(text) + 1, column_names=dialect.names
        ),
        arrow_csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True),
        arrow_csv.ConvertOptions(
            column_types=types,
            include_columns=list(types) or dialect.names[:1],
            null_values=cells.NULL_SPELLINGS,
            decimal_point="," if dialect.decimal_comma else ".",
        ),
    )
