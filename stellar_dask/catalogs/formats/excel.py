"""Excel workbooks: the first sheet that holds anything, read as its CSV would be."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import pyarrow as pa

from stellar_dask.catalogs.formats.csv import TextCatalogue, read_stream
from stellar_dask.catalogs.formats.csv_header import Dialect
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.streams import damaged, read_whole, too_large
from stellar_dask.errors import InputError

LIMIT_BYTES = 100_000_000
_KIND = "An Excel workbook"


class Workbook(TextCatalogue):
    def split(self, chunk_rows: int) -> list[Piece]:
        """One piece, since each would unpack the whole sheet."""
        [first, *others] = super().split(chunk_rows)
        rows = first.rows + sum(piece.rows for piece in others)
        return [replace(first, rows=rows, stop=[first, *others][-1].stop)]


def open_catalogue(file: InputFile, options: ReadOptions) -> Workbook:
    text, notes = _as_csv(file.url)

    def open_text(url: str) -> Any:
        stream = io.BytesIO(text)
        return nullcontext((stream, stream))

    workbook = Workbook(file, options, open_text)
    workbook.header.notes += notes
    return workbook


def read(
    url: str, dialect: Dialect, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    return read_stream(io.BytesIO(_as_csv(url)[0]), dialect, piece, columns)


def _as_csv(url: str) -> tuple[bytes, list[str]]:
    content = io.BytesIO(read_whole(url, LIMIT_BYTES, _KIND))
    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles that it drops.
            title, rows, sheets = _first_sheet(content)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # From zip, XML or openpyxl.
        raise damaged(f"as an Excel workbook: {str(error)[:200]}") from error
    text, width = io.StringIO(), max(map(len, rows))
    csv.writer(text).writerows(
        row and row + [None] * (width - len(row)) for row in rows
    )
    note = f"Of the workbook's {sheets} sheets, only '{title}' is read."
    return text.getvalue().encode(), [note] * (sheets > 1)


def _first_sheet(content: io.BytesIO) -> tuple[str, list[list[Any]], int]:
    """Its title and rows, and how many sheets there are."""
    from openpyxl import load_workbook

    if sum(part.file_size for part in zipfile.ZipFile(content).filelist) > LIMIT_BYTES:
        raise too_large(_KIND, LIMIT_BYTES)
    sheets = load_workbook(content, read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        rows = [list(row) for row in sheet.iter_rows(values_only=True)]
        for row in rows:
            while row and row[-1] is None:
                row.pop()
        if any(rows):
            return sheet.title, rows, len(sheets)
    raise InputError("the workbook is empty.")
