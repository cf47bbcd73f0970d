"""One Parquet part of a result: its schema, and how it is written and read."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.arrow import arrow_field, joined, pandas_metadata
from stellar_dask.errors import IncompleteError, ResultError
from stellar_dask.schema import (
    ESTIMATE_COLUMNS,
    IDENTITY_COLUMNS,
    ORIGIN_COLUMNS,
    Column,
    estimate_columns,
)
from stellar_dask.storage import locate, sha256_of, storage_errors

FORMAT_VERSION = 1
METADATA_KEY = b"stellar_dask"
LEAST_ROW_GROUP_ROWS = 100_000

_OUR_COLUMNS = ORIGIN_COLUMNS | ESTIMATE_COLUMNS
WORD_COLUMNS = [c.name for c in _OUR_COLUMNS.values() if c.dtype == "string"]

if TYPE_CHECKING:  # Workers read parts, and need no pydantic for it.
    from stellar_dask.results.result import StoredResult


def result_schema(
    passthrough: pa.Schema,
    values: Iterable[Column],
    run_id: str,
    model_name: str,
    model_sha256: str,
) -> pa.Schema:
    """The one schema of every part in a run."""
    label = {
        "format_version": FORMAT_VERSION,
        "run_id": run_id,
        "model_name": model_name,
        "model_sha256": model_sha256,
    }
    return pa.schema(
        [
            *passthrough,
            *map(arrow_field, (ORIGIN_COLUMNS | estimate_columns(values)).values()),
        ],
        metadata={
            METADATA_KEY: json.dumps(label),
            b"pandas": pandas_metadata(passthrough),
        },
    )


class _HashingSink:
    """Hashes bytes on their way to a file, so that a part is never read back."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.hash = hashlib.sha256()

    def write(self, content: bytes) -> None:
        self.hash.update(content)
        self.file.write(content)


def write_part(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
    """Write tables of the `encoded_schema`; return the file's SHA-256."""
    sink = _HashingSink(file)
    with result_writer(
        sink,
        schema,
        encoded_schema(schema),
        {"input_row": "DELTA_BINARY_PACKED"},
        # Estimates are seldom sorted enough to skip by.
        write_statistics=[name for name in schema.names if name in IDENTITY_COLUMNS],
        write_batch_size=16_384,
    ) as writer:
        # Or each tiny file would make a row group.
        for table in joined(tables, LEAST_ROW_GROUP_ROWS):
            writer.write_table(table)
    return sink.hash.hexdigest()


@contextmanager
def result_writer(
    sink: object,
    schema: pa.Schema,
    encoded: pa.Schema,
    encodings: Mapping[str, str],
    **options: object,
) -> Iterator[pq.ParquetWriter]:
    """Words are written from their codes, but readers are told of plain strings."""
    ours = schema.names[schema.get_field_index("input_row") :]
    floats = [name for name in ours if schema.field(name).type == pa.float32()]
    with pq.ParquetWriter(
        sink,
        encoded,
        store_schema=False,
        use_dictionary=[*WORD_COLUMNS, "flags"],
        column_encoding={**dict.fromkeys(floats, "BYTE_STREAM_SPLIT"), **encodings},
        compression={
            name: "zstd" if name in floats else "snappy" for name in schema.names
        },
        # Pages of a megabyte compress better and faster than Arrow's 20,000 rows.
        max_rows_per_page=2**20,
        **options,
    ) as writer:
        yield writer
        stored = base64.b64encode(schema.serialize())
        writer.add_key_value_metadata({**schema.metadata, b"ARROW:schema": stored})


def encoded_schema(schema: pa.Schema) -> pa.Schema:
    """The schema of the tables that `write_part` takes."""
    words = pa.dictionary(pa.int8(), pa.string())
    return pa.schema(
        f.with_type(words) if f.name in WORD_COLUMNS else f for f in schema
    )


@dataclass(frozen=True)
class StoredPart:
    """A part, and what the provenance says of it."""

    url: str
    run_id: str
    rows: int
    sha256: str

    def check(self) -> None:
        """Parquet reads most damage as other numbers, so only the checksum shows it."""
        with storage_errors(self.url):
            if sha256_of(self.url) != self.sha256:
                raise self._damaged()

    def schema(self) -> pa.Schema:
        """The result's schema, with words as plain strings."""
        with self._opened(()) as file:
            return file.schema_arrow

    def tables(
        self, columns: Sequence[str] | None = None, *, most_rows: int
    ) -> Iterator[pa.Table]:
        """The rows in order, with words dictionary-encoded, which is far quicker."""
        self.check()
        with self._opened(WORD_COLUMNS) as file:
            # One group at a time, or Arrow reads ahead through the whole file.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(
                    most_rows, [group], columns, use_threads=False
                ):
                    yield pa.Table.from_batches([batch])

    @contextmanager
    def _opened(self, encoded: Sequence[str]) -> Iterator[pq.ParquetFile]:
        filesystem, path = locate(self.url)
        with storage_errors(self.url), filesystem.open(path, "rb") as source:
            try:
                file = pq.ParquetFile(source, read_dictionary=encoded)
                is_ours = label_of(file.metadata)["run_id"] == self.run_id
                if not is_ours or file.metadata.num_rows != self.rows:
                    raise self._damaged()
                yield file
            except (ValueError, KeyError, TypeError, OSError) as error:
                raise self._damaged() from error

    def _damaged(self) -> ResultError:
        return ResultError(
            f"{self.url} is damaged, or is not the part that the run wrote. Move it "
            "away and run the job again to redo it; `stellar-dask verify` finds others."
        )


def label_of(footer: pq.FileMetaData) -> dict[str, object]:
    """What `result_schema` had a part say of its run and model."""
    return dict(json.loads(footer.metadata[METADATA_KEY]))


def run_id_of(url: str) -> str | None:
    """The run that a Parquet file names as its writer, if any."""
    filesystem, path = locate(url)
    with filesystem.open(path, "rb") as file:
        try:
            return str(label_of(pq.read_metadata(file))["run_id"])
        except (ValueError, KeyError, TypeError, OSError):
            return None


def stored_parts(result: "StoredResult") -> list[StoredPart]:
    """Every part, in the order of the input."""
    provenance = result.provenance
    return [
        StoredPart(url, provenance.run_id, part.rows, part.sha256)
        for url, part in zip(result.part_urls, provenance.parts, strict=True)
    ]


def result_schema_of(result: "StoredResult") -> pa.Schema:
    """The schema that all parts share."""
    if not result.provenance.parts:
        raise IncompleteError(
            f"{result.folder.url} holds no rows yet. Run its job again to finish it."
        )
    first = stored_parts(result)[0]
    first.check()
    return first.schema()
