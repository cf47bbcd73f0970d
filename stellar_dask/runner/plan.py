"""From a list of files to chunks of work, through the workers' survey of each file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import pyarrow as pa

from stellar_dask.callbacks import MapFunction
from stellar_dask.catalogs.columns.passthrough import Kinds, merge_passthrough
from stellar_dask.catalogs.columns.releases import citations
from stellar_dask.catalogs.datasets import refuse_repeated_exports
from stellar_dask.catalogs.files import changed_files, describe_file
from stellar_dask.catalogs.layout import (
    ColumnUse,
    InputFile,
    Layout,
    Piece,
    ReadOptions,
    Source,
)
from stellar_dask.catalogs.reader import outline, piece_kinds, survey, with_kept_types
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError
from stellar_dask.results.provenance import InputRecord
from stellar_dask.runner.task import Chunk, InputPiece
from stellar_dask.storage import locate

WHOLE_HASH_BYTES = 16 * 2**20
END_BYTES = 2**20
MOST_FILES_PER_TASK = 100
SURVEY_BYTES_PER_TASK = 64 * 2**20
SMALL_FILE_BYTES = 8 * 2**20
MOST_SHOWN = 10


def fingerprint(file: InputFile) -> str:
    """A small file's SHA-256; for a large one, that of its two ends and its stamp.

    Hashing terabytes would cost a second pass, so any write to a large file, even of
    the same bytes, makes it another file.
    """
    filesystem, path = locate(file.url)
    with reading_errors(file.url):
        if file.size_bytes <= WHOLE_HASH_BYTES:
            return "sha256:" + hashlib.sha256(filesystem.cat_file(path)).hexdigest()
        head = filesystem.cat_file(path, start=0, end=END_BYTES)
        tail = filesystem.cat_file(path, start=file.size_bytes - END_BYTES)
    return "ends:" + hashlib.sha256(head + tail + file.stamp.encode()).hexdigest()


def changed_input(known: tuple[str, str | None]) -> str | None:
    """Given a path and its recorded fingerprint, say if the file is gone or changed."""
    path, recorded = known
    try:
        is_same = fingerprint(describe_file(path)) == recorded
    except InputError:
        return f"the input {path} cannot be reached from here, so it was not compared."
    return None if is_same else f"the input {path} has changed since the run."


class InputWatch:
    """Notices the inputs that are written to from now on."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        self.files = files
        self.change_times = list(map(_change_time, files))

    def rewritten(self, records: Sequence[InputRecord]) -> set[int]:
        found = set(changed_files(self.files))
        # A writer can put back the modification time, but not this one.
        for index, (file, record) in enumerate(zip(self.files, records, strict=True)):
            if (
                _change_time(file) not in (None, self.change_times[index])
                and record.fingerprint
                and fingerprint(file) != record.fingerprint
            ):
                found.add(index)
        return found


def _change_time(file: InputFile) -> int | None:
    try:
        return os.stat(file.url).st_ctime_ns
    except OSError:  # It is a URL, or has been removed.
        return None


@dataclass(frozen=True)
class Surveyed:
    """A file's source, or else what is wrong with the file."""

    file: InputFile
    fingerprint: str | None = None
    source: Source | None = None
    error: str | None = None


def survey_files(
    files: Sequence[InputFile], options: ReadOptions, map_tasks: MapFunction
) -> list[Surveyed]:
    batches = map_tasks(partial(_outline_files, options), _batches(files))
    surveyed = list(chain.from_iterable(batches))
    untyped = [
        (at, file.source)
        for at, file in enumerate(surveyed)
        if file.source and file.source.layout.untyped
    ]
    pieces = [(s.layout, piece) for _, s in untyped for piece in s.pieces]
    outcomes = iter(list(map_tasks(_kinds_or_error, pieces)))
    for at, source in untyped:
        own = list(islice(outcomes, len(source.pieces)))
        kinds = [each for each in own if isinstance(each, dict)]
        error = next((each for each in own if isinstance(each, str)), None)
        typed = None if error else with_kept_types(source, kinds)
        surveyed[at] = replace(surveyed[at], source=typed, error=error)
    return surveyed


def _outline_files(options: ReadOptions, files: list[InputFile]) -> list[Surveyed]:
    return [_outline_file(options, file) for file in files]


def _outline_file(options: ReadOptions, file: InputFile) -> Surveyed:
    # Small files come in batches, which a task for each piece would undo.
    look = survey if file.size_bytes < SMALL_FILE_BYTES else outline
    try:
        return Surveyed(file, fingerprint(file), look(file, options))
    except InputError as error:
        return Surveyed(file, error=str(error))


def _kinds_or_error(item: tuple[Layout, Piece]) -> Kinds | str:
    try:
        return piece_kinds(*item)
    except InputError as error:
        return str(error)


def _batches(files: Sequence[InputFile]) -> list[list[InputFile]]:
    batches: list[list[InputFile]] = []
    size_bytes = 0
    for file in files:
        size_bytes += file.size_bytes
        if (
            not batches
            or size_bytes > SURVEY_BYTES_PER_TASK
            or len(batches[-1]) >= MOST_FILES_PER_TASK
        ):
            batches.append([])
            size_bytes = file.size_bytes
        batches[-1].append(file)
    return batches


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


def first_and_count(paths: Sequence[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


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


def listed(errors: Iterable[str]) -> str:
    lines = list(errors)
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"... and {len(lines) - MOST_SHOWN:,} more."]
    return "\n".join(lines)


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
