"""Surveyed files as chunks of work, and as the provenance lists them."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from stellar_dask.callbacks import MapFunction
from stellar_dask.catalogs.columns.passthrough import merge_passthrough
from stellar_dask.catalogs.columns.releases import citations
from stellar_dask.catalogs.datasets import refuse_repeated_exports
from stellar_dask.catalogs.layout import (
    ColumnUse,
    InputFile,
    ReadOptions,
)
from stellar_dask.display import MOST_SHOWN, first_and_count, listed
from stellar_dask.errors import InputError
from stellar_dask.results.provenance import InputRecord
from stellar_dask.runner.survey import MOST_FILES_PER_TASK, Surveyed, survey_files
from stellar_dask.runner.task import Chunk, InputPiece


@dataclass(frozen=True)
class Plan:
    files: list[Surveyed]
    passthrough: pa.Schema
    chunk_rows: int
    numbers: Sequence[int]  # Of each file, in the names of its parts.

    @property
    def errors(self) -> dict[int, str]:
        return {index: f.error for index, f in enumerate(self.files) if f.error}

    def chunks(self, done: Container[tuple[int, int]] = ()) -> list[Chunk]:
        """The pieces whose (file, piece) is not done, small neighbours joined."""
        chunks: list[list[InputPiece]] = [[]]
        rows = 0
        for item in self._pieces():
            if item is None or (item.file, item.piece_index) in done:
                chunks.append([])  # A part never spans a gap, which may fill later.
                rows = 0
                continue
            rows += item.piece.rows
            if rows > self.chunk_rows or len(chunks[-1]) >= MOST_FILES_PER_TASK:
                chunks.append([])
                rows = item.piece.rows
            chunks[-1].append(item)
        return [chunk for chunk in chunks if chunk]

    def _pieces(self) -> Iterator[InputPiece | None]:
        for file, surveyed in enumerate(self.files):
            if surveyed.source is None:
                yield None
                continue
            for index, piece in enumerate(surveyed.source.pieces):
                yield InputPiece(
                    file, index, surveyed.source.layout, piece, self.numbers[file]
                )

    def records(self) -> list[InputRecord]:
        return list(map(_record, self.files, self.numbers))

    def citations(self) -> list[str]:
        """For each of Gaia's releases that an input's measurements are from."""
        plans = (file.source.layout.column_plan for file in self.files if file.source)
        return citations({release for plan in plans for release in plan.releases})

    def describe_columns(self) -> Iterator[str]:
        """Which column is taken for what, once for all the files that agree."""
        urls = defaultdict(list)
        for layout in (file.source.layout for file in self.files if file.source):
            urls[layout.uses, layout.notes].append(layout.url)
        for (uses, notes), paths in list(urls.items())[:MOST_SHOWN]:
            yield f"Reading {first_and_count(paths)}"
            yield "  " + ", ".join(map(_describe_use, uses))
            yield from (f"  Note: {note}" for note in notes)
        if len(urls) > MOST_SHOWN:
            yield "The provenance lists the columns of the other files."


def _describe_use(use: ColumnUse) -> str:
    text = use.name if use.theirs == use.name else f"{use.name}={use.theirs}"
    return f"{text} [{use.unit}]" if use.unit else text


def make_plan(
    files: Sequence[InputFile], options: ReadOptions, map_tasks: MapFunction
) -> Plan:
    """Survey the files on workers. It fails only if none of them gives a row."""
    surveyed = survey_files(files, options, map_tasks)
    sources = [file.source for file in surveyed if file.source]
    if not any(piece.rows for source in sources for piece in source.pieces):
        empty = "has column names but no rows. Check the query or export that made it."
        raise InputError(listed(f.error or f"{f.file.url} {empty}" for f in surveyed))
    layouts = [source.layout for source in sources]
    refuse_repeated_exports(layouts)
    passthrough = merge_passthrough(layouts, options)
    return Plan(surveyed, passthrough, options.chunk_rows, range(len(files)))


def _record(surveyed: Surveyed, number: int) -> InputRecord:
    file, source = surveyed.file, surveyed.source
    record = InputRecord(
        path=file.url,
        number=number,
        size_bytes=file.size_bytes,
        stamp=file.stamp,
        fingerprint=surveyed.fingerprint,
        error=surveyed.error,
    )
    if source:
        record.format = source.layout.format
        record.columns = source.layout.uses
        record.notes = source.layout.notes
        record.pieces = len(source.pieces)
        record.estimated_rows = sum(piece.rows for piece in source.pieces)
        record.rows = record.estimated_rows if source.pieces[0].counted else None
    return record
