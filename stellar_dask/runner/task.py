"""One task: read a chunk, estimate, and commit it as a part. Runs on a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from stellar_dask import __version__
from stellar_dask.arrow import arrow_array, arrow_strings
from stellar_dask.batches import Stars
from stellar_dask.catalogs.layout import Batch, Layout, Piece
from stellar_dask.catalogs.reader import read_piece
from stellar_dask.errors import ClusterError, InputError
from stellar_dask.locks import Lock
from stellar_dask.results.part import (
    encoded_schema,
    result_schema,
    write_part,
)
from stellar_dask.results.store import Counts, PartStore, Receipt, Span, part_name
from stellar_dask.runner.cluster.worker import cached_model
from stellar_dask.storage import storage_errors

LEAST_PREDICTED_ROWS = 50_000  # Smaller batches are joined.


@dataclass(frozen=True)
class InputPiece:
    """One piece of one input. `file` indexes the run's inputs."""

    file: int
    piece_index: int
    layout: Layout
    piece: Piece
    file_number: int


# Consecutive slices, which make one part.
Chunk = Sequence[InputPiece]


@dataclass(frozen=True)
class Scoring:
    """What turns any slice of a run into result rows."""

    run_id: str
    model_key: str
    parallax_offset_mas: float | None
    extra: tuple[str, ...]
    passthrough: pa.Schema


@dataclass(frozen=True)
class Destination:
    """Where a run's parts go, and the lock by which a worker knows the place."""

    store: PartStore
    lock: Lock
    version: str = __version__

    def check(self) -> None:
        """Refuse a worker that is of another release, or cannot see the lock."""
        if self.version != __version__:
            raise ClusterError(
                f"A worker has stellar-dask {__version__}, but this is version "
                f"{self.version}. Install the same version on every worker."
            )
        self.lock.check()


@dataclass
class Scored:
    """A task's parts, and the error of each file that could not be read."""

    receipts: list[Receipt] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)


def score_chunk(scoring: Scoring, destination: Destination, chunk: Chunk) -> Scored:
    """A bad file in the chunk costs only itself: its neighbours get their own parts."""
    scored = Scored()
    waiting = [chunk]
    with storage_errors(destination.lock.folder.url):
        destination.check()
        while waiting:
            part = PartRows(scoring, waiting.pop())
            try:
                scored.receipts.append(_commit(part, destination))
            except InputError as error:
                bad = len(part.spans)
                scored.errors[part.chunk[bad].file] = str(error)
                waiting += filter(None, (part.chunk[:bad], part.chunk[bad + 1 :]))
    return scored


def _commit(part: "PartRows", destination: Destination) -> Receipt:
    name = part_name(part.chunk[0].file_number, part.chunk[0].piece_index)

    def write(file: BinaryIO) -> Receipt:
        sha256 = write_part(file, part.schema, part.tables())
        destination.check()
        rows = sum(span.rows for span in part.spans)
        counts = Counts.total(part.counts)
        return Receipt(name, rows, file.tell(), sha256, tuple(part.spans), counts)

    return destination.store.commit(name, write)


@dataclass(frozen=True)
class _PlacedBatch:
    batch: Batch
    url: str
    first_row: int


class PartRows:
    """Streams a chunk's result rows, keeping count of them."""

    def __init__(self, scoring: Scoring, chunk: Chunk) -> None:
        self.scoring = scoring
        self.chunk = chunk
        model = cached_model(scoring.model_key)
        self.schema = result_schema(
            scoring.passthrough,
            model.predictor.columns(scoring.extra),
            scoring.run_id,
            model.name,
            model.sha256,
        )
        self.encoded = encoded_schema(self.schema)
        self.spans: list[Span] = []
        self.counts: list[Counts] = []

    def tables(self) -> Iterator[pa.Table]:
        """Small files are answered together, since each prediction has a fixed cost."""
        waiting: list[_PlacedBatch] = []
        rows = 0
        for placed in self._batches():
            stars = placed.batch.stars
            if waiting and (
                stars.rows >= LEAST_PREDICTED_ROWS
                or stars.inputs.keys() != waiting[0].batch.stars.inputs.keys()
            ):
                yield self._table(waiting)
                waiting, rows = [], 0
            waiting.append(placed)
            rows += stars.rows
            if rows >= LEAST_PREDICTED_ROWS:
                yield self._table(waiting)
                waiting, rows = [], 0
        if waiting:
            yield self._table(waiting)

    def _batches(self) -> Iterator[_PlacedBatch]:
        for item in self.chunk:
            piece, rows = item.piece, 0
            for batch in read_piece(item.layout, piece):
                yield _PlacedBatch(batch, item.layout.url, piece.first_row + rows)
                rows += batch.stars.rows
            self.spans.append(Span(item.file, item.piece_index, piece.first_row, rows))

    def _table(self, placed: Sequence[_PlacedBatch]) -> pa.Table:
        stars = Stars.joined([each.batch.stars for each in placed])
        offset_mas = self.scoring.parallax_offset_mas
        # Looked up for each batch, so that a task ends soon after its job does.
        model = cached_model(self.scoring.model_key)
        estimates = model.predictor.predict(stars, offset_mas, self.scoring.extra)
        estimates.rounded()
        self.counts.append(Counts.of(estimates))
        passthrough = [
            _passthrough([each.batch for each in placed], column)
            for column in self.scoring.passthrough
        ]
        columns = [*passthrough, *_origins(placed), *estimates.to_arrow().columns]
        return pa.Table.from_arrays(columns, schema=self.encoded)


def _origins(placed: Sequence[_PlacedBatch]) -> tuple[pa.Array, pa.Array]:
    """The columns input_file and input_row."""
    urls = list(dict.fromkeys(each.url for each in placed))
    # A chunk has at most MOST_FILES_PER_TASK files, so a byte tells them apart.
    codes = np.array([urls.index(each.url) for each in placed], np.int8)
    files = np.repeat(codes, [each.batch.stars.rows for each in placed])
    rows = [
        np.arange(each.first_row, each.first_row + each.batch.stars.rows, dtype="i8")
        for each in placed
    ]
    input_file = pa.DictionaryArray.from_arrays(
        arrow_array(files), arrow_strings(urls), safe=False
    )
    return input_file, arrow_array(np.concatenate(rows))


def _passthrough(batches: Sequence[Batch], column: pa.Field) -> pa.ChunkedArray:
    arrays = []
    for batch in batches:
        values = batch.passthrough.get(column.name)
        if values is None:
            values = pa.nulls(batch.stars.rows, column.type)
        arrays.append(
            values if values.type == column.type else values.cast(column.type)
        )
    return pa.chunked_array(arrays, column.type)
