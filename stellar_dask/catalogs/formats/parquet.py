"""Parquet files, split by row group."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask import storage
from stellar_dask.catalogs.formats.registry import BATCH_ROWS, Header, even_pieces
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.streams import open_raw, open_stream, read_whole
from stellar_dask.errors import InputError

GZIPPED_LIMIT_BYTES = 300_000_000
# A slice of a row group must decode all rows before it, so few slices pay.
_MOST_SLICES = 4


class ParquetCatalogue:
    def __init__(self, file: InputFile) -> None:
        self._file = _open(file.url)
        schema = self._file.schema_arrow
        if len(set(schema.names)) < len(schema):
            raise InputError("two of its columns have the same name. Rename one.")
        self.header = Header(
            _with_astropy_units(schema),
            details=file.stamp,
            small_integers=self._is_small,
        )

    def _is_small(self, column: str) -> bool:
        metadata = self._file.metadata
        at = [each.path for each in metadata.schema].index(column)
        ranges = (
            metadata.row_group(group).column(at).statistics
            for group in range(metadata.num_row_groups)
        )
        return all(
            each and each.has_min_max and max(each.max, -each.min) < 2**53
            for each in ranges
        )

    def sample(self, columns: Mapping[str, pa.DataType], rows: int) -> pa.Table:
        batches = self._file.iter_batches(
            rows, columns=list(columns), use_threads=False
        )
        first = next(batches, None)
        if first is None:
            return pa.table({name: pa.nulls(0) for name in columns})
        return pa.Table.from_batches([first])

    def split(self, chunk_rows: int) -> list[Piece]:
        """Whole row groups `start` to `stop`; a huge one is cut into slices."""
        metadata = self._file.metadata
        pieces: list[Piece] = []
        first_row = 0
        for group in range(metadata.num_row_groups):
            rows = metadata.row_group(group).num_rows
            if (
                pieces
                and pieces[-1].rows + rows / 2 <= chunk_rows
                and rows < chunk_rows
            ):
                rows_so_far = pieces[-1].rows + rows
                pieces[-1] = replace(pieces[-1], rows=rows_so_far, stop=group + 1)
            else:
                slices = min(rows // (2 * chunk_rows), _MOST_SLICES)
                pieces += [
                    replace(piece, start=group, stop=group + 1)
                    for piece in even_pieces(rows, slices, first_row)
                ]
            first_row += rows
        return pieces or [Piece(0, 0)]


def open_catalogue(file: InputFile, options: ReadOptions) -> ParquetCatalogue:
    return ParquetCatalogue(file)


def read(
    url: str, stamp: str, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    if not piece.rows:
        return
    footer, starts = _footer(url, stamp) if piece.start else (None, [0])
    with _open(url, footer) as file:
        groups = range(min(piece.stop, file.metadata.num_row_groups))
        group_start = starts[min(piece.start, len(starts) - 1)]
        skip, left = piece.first_row - group_start, piece.rows
        # Equal batches, rather than full ones and a remnant.
        batch_rows = -(-piece.rows // max(piece.rows // BATCH_ROWS, 1))
        for batch in file.iter_batches(
            max(batch_rows, min(skip, BATCH_ROWS)),
            row_groups=groups[piece.start :],
            columns=list(columns),
            use_threads=False,
        ):
            rows = batch.slice(min(skip, len(batch)), left)
            skip, left = max(skip - len(batch), 0), left - len(rows)
            yield pa.Table.from_batches([rows])
            if not left:
                return


@lru_cache(maxsize=2)
def _footer(url: str, stamp: str) -> tuple[pq.FileMetaData, list[int]]:
    """With each row group's first row. Parsing it for each piece would be quadratic."""
    with _open(url) as file:
        footer = file.metadata
    sizes = (footer.row_group(group).num_rows for group in range(footer.num_row_groups))
    return footer, list(accumulate(sizes, initial=0))


def _open(url: str, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    source: object
    if url.lower().endswith(".gz") and _is_gzipped(url):
        source = io.BytesIO(read_whole(url, GZIPPED_LIMIT_BYTES, "Gzipped Parquet"))
    else:
        source = pa.OSFile(url) if storage.is_local(url) else open_raw(url, False)
    # A buffer streams each column; without one, Arrow holds a whole row group.
    # From an object store it does so anyway, to make few and large requests.
    return pq.ParquetFile(
        source,
        metadata=footer,
        buffer_size=1 << 20,
        pre_buffer=not storage.is_local(url),
        page_checksum_verification=True,
    )


def _is_gzipped(url: str) -> bool:
    """The ending may only mean that the pages within are compressed with gzip."""
    with open_stream(url) as (stream, raw):
        return stream is not raw


def _with_astropy_units(schema: pa.Schema) -> pa.Schema:
    """astropy keeps units in an ECSV header among the file's metadata."""
    text = (schema.metadata or {}).get(b"table_meta_yaml")
    if not text:
        return schema
    from stellar_dask.catalogs.formats.csv_header import parse_ecsv_header

    declared = {column.name: column for column in parse_ecsv_header(text.decode())[1]}
    return pa.schema(
        column.with_metadata(declared.get(column.name, column).metadata or {})
        for column in schema
    )
