"""A part's rows, read back."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.errors import IncompleteError, ResultError
from stellar_dask.results.part import METADATA_KEY, WORD_COLUMNS
from stellar_dask.storage import locate, storage_errors

if TYPE_CHECKING:  # Workers read parts, and need no pydantic for it.
    from stellar_dask.results.result import Result


@dataclass(frozen=True)
class StoredPart:
    """A part, and what the provenance says of it."""

    url: str
    run_id: str
    rows: int

    def schema(self) -> pa.Schema:
        """The result's schema, with words as plain strings."""
        with self._opened(()) as file:
            return file.schema_arrow

    def tables(
        self, columns: Sequence[str] | None = None, *, most_rows: int
    ) -> Iterator[pa.Table]:
        """The rows in order, with words dictionary-encoded, which is far quicker."""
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
                label = json.loads(file.metadata.metadata[METADATA_KEY])
                is_ours = label["run_id"] == self.run_id
                if not is_ours or file.metadata.num_rows != self.rows:
                    raise self._damaged()
                yield file
            except (ValueError, KeyError, TypeError, OSError) as error:
                raise self._damaged() from error

    def _damaged(self) -> ResultError:
        return ResultError(
            f"{self.url} is damaged, or is not the part that the run wrote. Run "
            "`stellar-dask verify` on its folder."
        )


def stored_parts(result: "Result") -> list[StoredPart]:
    """Every part, in the order of the input."""
    provenance = result.provenance
    return [
        StoredPart(url, provenance.run_id, part.rows)
        for url, part in zip(result.part_urls, provenance.parts, strict=True)
    ]


def result_schema_of(result: "Result") -> pa.Schema:
    """The schema that all parts share."""
    if not result.provenance.parts:
        raise IncompleteError(
            f"{result.folder.url} holds no rows yet. Run its job again to finish it."
        )
    return stored_parts(result)[0].schema()
