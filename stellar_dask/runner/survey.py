"""The workers' survey of every input: its columns, pieces and fingerprint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from stellar_dask.callbacks import MapFunction
from stellar_dask.catalogs.columns.passthrough import Kinds
from stellar_dask.catalogs.layout import (
    InputFile,
    Layout,
    Piece,
    ReadOptions,
    Source,
)
from stellar_dask.catalogs.reader import outline, piece_kinds, survey, with_kept_types
from stellar_dask.errors import InputError
from stellar_dask.runner.fingerprints import fingerprint

MOST_FILES_PER_TASK = 100
SURVEY_BYTES_PER_TASK = 64 * 2**20
SMALL_FILE_BYTES = 8 * 2**20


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
