"""A result as one file, streamed in input order."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from stellar_dask import __version__
from stellar_dask.callbacks import OnProgress
from stellar_dask.results.export.csv import Csv, Ecsv
from stellar_dask.results.export.encoding import (
    Encoding,
    Labels,
    PlainColumn,
    fixed_columns,
    needs_measuring,
)
from stellar_dask.results.export.target import target_for
from stellar_dask.results.export.votable import VoTable
from stellar_dask.results.part import result_schema_of, stored_parts
from stellar_dask.results.result import StoredResult

BATCH_ROWS = 65_536
BATCH_BYTES = 16 * 2**20
THREADS = 4


def export_file(
    result: StoredResult,
    url: str,
    format: str,
    on_progress: OnProgress,
    *,
    overwrite: bool = False,
) -> None:
    """Write every row to `url`, which appears whole or not at all."""
    with target_for(result, url, overwrite).open() as file:
        encoding, batch_rows = _encoding(result, format)
        tables = _counted(
            _tables(result, None, batch_rows), result.provenance.rows, on_progress
        )
        for content in encoding.frame(_encoded_ahead(encoding, tables)):
            file.write(content)


def _encoding(result: StoredResult, format: str) -> tuple[Encoding, int]:
    """The encoding, and how many rows to give it at a time."""
    provenance = result.provenance
    columns = list(map(PlainColumn.of, result_schema_of(result)))
    labels: Labels = {
        "CREATOR": f"stellar-dask {__version__}",
        "RUN_ID": provenance.run_id,
        "MODEL": provenance.model.name,
        "MODELSHA": provenance.model.sha256,
        "COMPLETE": provenance.complete,
    }
    if format == "csv":
        return Csv(columns), BATCH_ROWS
    if format == "ecsv":
        return Ecsv(columns, labels), BATCH_ROWS
    measured = [column.name for column in columns if needs_measuring(column)]
    fixed = fixed_columns(columns, _tables(result, measured, BATCH_ROWS))
    # Every row is padded to the longest text.
    text_bytes = sum(column.extent.most_bytes for column in fixed if column.is_text)
    batch_rows = max(1, min(BATCH_ROWS, BATCH_BYTES // text_bytes))
    if format == "votable":
        return VoTable(fixed, labels, provenance.rows), batch_rows
    from stellar_dask.results.export.fits import Fits

    return Fits(fixed, labels, provenance.rows), batch_rows


def _tables(
    result: StoredResult, columns: Sequence[str] | None, most_rows: int
) -> Iterator[pa.Table]:
    for part in stored_parts(result):
        yield from part.tables(columns, most_rows=most_rows)


def _counted(
    tables: Iterable[pa.Table], total: int, on_progress: OnProgress
) -> Iterator[pa.Table]:
    done = 0
    on_progress(done, total)
    for table in tables:
        yield table
        done += len(table)
        on_progress(done, total)


def _encoded_ahead(
    encoding: Encoding, tables: Iterable[pa.Table]
) -> Iterator[memoryview]:
    """Encode on threads, never more than a few batches ahead of the disk."""
    waiting: deque[Future[memoryview]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for table in tables:
            waiting.append(pool.submit(encoding.encode, table))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
