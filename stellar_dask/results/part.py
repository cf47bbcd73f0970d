"""One Parquet part of a result: its schema, and how it is encoded."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.arrow import arrow_field, joined, pandas_metadata
from stellar_dask.schema import ESTIMATE_COLUMNS, IDENTITY_COLUMNS, ORIGIN_COLUMNS

FORMAT_VERSION = 1
METADATA_KEY = b"stellar_dask"
LEAST_ROW_GROUP_ROWS = 100_000

_OUR_COLUMNS = ORIGIN_COLUMNS | ESTIMATE_COLUMNS
WORD_COLUMNS = [c.name for c in _OUR_COLUMNS.values() if c.dtype == "string"]


def result_schema(
    carried: pa.Schema, run_id: str, model_name: str, model_sha256: str
) -> pa.Schema:
    """The one schema of every part in a run."""
    label = {
        "format_version": FORMAT_VERSION,
        "run_id": run_id,
        "model_name": model_name,
        "model_sha256": model_sha256,
    }
    return pa.schema(
        [*carried, *map(arrow_field, _OUR_COLUMNS.values())],
        metadata={
            METADATA_KEY: json.dumps(label),
            b"pandas": pandas_metadata(carried),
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
        column_encoding={"input_row": "DELTA_BINARY_PACKED"},
        # Estimates are noise to a compressor, and seldom sorted enough to skip by.
        compression={
            n: "none" if n in _OUR_COLUMNS else "snappy" for n in schema.names
        },
        write_statistics=[name for name in schema.names if name in IDENTITY_COLUMNS],
        write_batch_size=16_384,
    ) as writer:
        # Or each tiny file would make a row group.
        for table in joined(tables, LEAST_ROW_GROUP_ROWS):
            writer.write_table(table)
    return sink.hash.hexdigest()


@contextmanager
def result_writer(
    sink: object, schema: pa.Schema, encoded: pa.Schema, **options: object
) -> Iterator[pq.ParquetWriter]:
    """Words are written from their codes, but readers are told of plain strings."""
    with pq.ParquetWriter(
        sink,
        encoded,
        store_schema=False,
        use_dictionary=[*WORD_COLUMNS, "flags"],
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
