"""A result as a HATS catalogue, which LSDB can cone-search and crossmatch."""

from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import pyarrow as pa

from stellar_dask.callbacks import OnProgress, Spread
from stellar_dask.errors import ResultError
from stellar_dask.folders import Folder
from stellar_dask.locks import Lock, locked
from stellar_dask.results.export.hats_folder import (
    UNPLACED_NAME,
    Catalogue,
    check_target,
    clear_scratch,
    move_into_place,
    write_description,
)
from stellar_dask.results.export.tile_tasks import (
    Gathering,
    SortedRows,
    sort_part,
    write_tile,
)
from stellar_dask.results.export.tiling import KEY_COLUMN, NO_POSITION, plan_tiles
from stellar_dask.results.part_reading import result_schema_of, stored_parts
from stellar_dask.results.result import Result
from stellar_dask.storage import base_name, parent, storage_errors

TILE_ROWS = 1_000_000
# This many sampled rows in a full tile know its size to 3%.
SAMPLED_PER_TILE = 1000


def export_hats(
    result: Result,
    url: str,
    workers: AbstractContextManager[Spread],
    on_progress: OnProgress,
    *,
    overwrite: bool = False,
) -> Catalogue:
    """Build the catalogue beside `url`, then move it there.

    `workers` starts after the checks, and stops before scratch files are removed.
    """
    check_target(result, url, overwrite)
    name = base_name(url)
    folder = Folder(f"{parent(url)}/.{name}.building")
    with storage_errors(url), locked(folder) as lock:
        try:
            clear_scratch(folder)
            with workers as spread:
                builder = _Builder(result, lock, spread, on_progress)
                catalogue = builder.build()
            write_description(folder, name, result, builder.schema, catalogue)
            move_into_place(folder, Folder(url))
        finally:
            clear_scratch(folder)
    folder.remove_if_empty()
    return catalogue


class _Builder:
    def __init__(
        self,
        result: Result,
        lock: Lock,
        spread: Spread,
        on_progress: OnProgress,
    ) -> None:
        self.result = result
        self.lock = lock
        self.spread = spread
        self.on_progress = on_progress
        self.moves = 0
        schema = result_schema_of(result)
        self.schema = schema.insert(0, pa.field(KEY_COLUMN, pa.int64()))

    def build(self) -> Catalogue:
        stride = max(1, TILE_ROWS // SAMPLED_PER_TILE)
        files = self._sort(stride)
        sample = np.concatenate([np.empty(0, np.int64), *(f.sample for f in files)])
        tiles = list(plan_tiles(sample, TILE_ROWS / stride))
        gatherings = [
            _gathering(files, UNPLACED_NAME, NO_POSITION, NO_POSITION + 1),
            *(_gathering(files, tile.path, *tile.keys) for tile in tiles),
        ]
        counts = []
        task = partial(write_tile, self.lock, self.schema)
        for rows in self.spread(task, gatherings):
            counts.append(rows)
            self._advance(rows)
        unplaced, *placed = counts
        self._check(sum(counts), sum(placed))
        filled = {tile: rows for tile, rows in zip(tiles, placed, strict=True) if rows}
        return Catalogue(filled, unplaced)

    def _sort(self, stride: int) -> list[SortedRows]:
        parts = stored_parts(self.result)
        task = partial(sort_part, self.lock, stride)
        files = []
        self._advance(0)
        for part, sorted_rows in zip(parts, self.spread(task, parts), strict=True):
            files += sorted_rows
            self._advance(part.rows)
        return files

    def _advance(self, rows: int) -> None:
        """Each row moves twice: into a block, and into its tile."""
        self.moves += rows
        self.on_progress(self.moves // 2, self.result.provenance.rows)

    def _check(self, written: int, placed: int) -> None:
        url, rows = self.result.folder.url, self.result.provenance.rows
        if written != rows:
            raise ResultError(
                f"The tiles hold {written:,} rows, but {url} has {rows:,}. Run "
                "`stellar-dask verify` on it."
            )
        if not placed:
            raise ResultError(
                f"No row of {url} has a position, by which HATS places it. Export to "
                "another format."
            )


def _gathering(files: list[SortedRows], path: str, start: int, stop: int) -> Gathering:
    touching = ((file.name, file.blocks_touching(start, stop)) for file in files)
    return Gathering(path, start, stop, {n: found for n, found in touching if found})
