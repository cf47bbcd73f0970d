"""From a list of files to chunks of work."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from stellar_dask.callbacks import Spread
from stellar_dask.catalogs.carried import merge_carried
from stellar_dask.catalogs.source import ColumnUse, InputFile, ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.results.provenance import InputRecord
from stellar_dask.runner.scoring import Chunk, Slice
from stellar_dask.runner.survey import MOST_FILES_PER_TASK, Surveyed, survey_files

MOST_SHOWN = 10


@dataclass(frozen=True)
class Plan:
    files: list[Surveyed]
    carried: pa.Schema
    chunk_rows: int

    @property
    def errors(self) -> dict[int, str]:
        return {index: f.error for index, f in enumerate(self.files) if f.error}

    def chunks(self, done: Container[tuple[int, int]] = ()) -> list[Chunk]:
        """The pieces whose (file, piece) is not done, small neighbours joined."""
        chunks: list[list[Slice]] = [[]]
        rows = 0
        for item in self._slices():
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

    def _slices(self) -> Iterator[Slice | None]:
        for file, surveyed in enumerate(self.files):
            if surveyed.source is None:
                yield None
                continue
            for index, piece in enumerate(surveyed.source.pieces):
                yield Slice(file, index, surveyed.source.layout, piece)

    def records(self) -> list[InputRecord]:
        return [_record(surveyed) for surveyed in self.files]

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


def first_and_count(paths: Sequence[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def make_plan(files: Sequence[InputFile], options: ReadOptions, spread: Spread) -> Plan:
    """Survey the files on workers. It fails only if none of them gives a row."""
    surveyed = survey_files(files, options, spread)
    sources = [file.source for file in surveyed if file.source]
    if not any(piece.rows for source in sources for piece in source.pieces):
        empty = "has column names but no rows. Check the query or export that made it."
        raise InputError(listed(f.error or f"{f.file.url} {empty}" for f in surveyed))
    layouts = [source.layout for source in sources]
    return Plan(surveyed, merge_carried(layouts, options), options.chunk_rows)


def listed(errors: Iterable[str]) -> str:
    lines = list(errors)
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"... and {len(lines) - MOST_SHOWN:,} more."]
    return "\n".join(lines)


def _record(surveyed: Surveyed) -> InputRecord:
    file, source = surveyed.file, surveyed.source
    record = InputRecord(
        path=file.url,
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
