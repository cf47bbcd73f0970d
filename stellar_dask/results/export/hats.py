"""A result as a HATS catalogue, which LSDB can cone-search and crossmatch."""

import re
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask import __version__
from stellar_dask.callbacks import MapFunction, OnProgress
from stellar_dask.errors import ResultError
from stellar_dask.locks import LOCK_PREFIX, Lock, locked
from stellar_dask.results.export.target import target_for
from stellar_dask.results.export.tiles import (
    KEY_COLUMN,
    KEY_ORDER,
    NO_POSITION,
    Gathering,
    SortedRows,
    Tile,
    plan_tiles,
    sort_part,
    write_tile,
)
from stellar_dask.results.part import result_schema_of, stored_parts
from stellar_dask.results.provenance import write_provenance
from stellar_dask.results.result import StoredResult
from stellar_dask.storage import (
    Folder,
    atomic_output,
    base_name,
    is_local,
    locate,
    parent,
    storage_errors,
)
from stellar_dask.targets import HATS_PROPERTIES_NAME, PROVENANCE_NAME, move, resolved

UNPLACED_NAME = "rows_without_position.parquet"
# In the order in which they are put in place: a catalogue opens only with the last.
_ENTRIES = (
    *("dataset", UNPLACED_NAME, "partition_info.csv"),
    *(PROVENANCE_NAME, HATS_PROPERTIES_NAME),
)
_IN_DATASET = re.compile(r"_common_metadata|Norder=\d+/Dir=\d+/Npix=\d+\.parquet")

TILE_ROWS = 1_000_000
# This many sampled rows in a full tile know its size to 3%.
SAMPLED_PER_TILE = 1000


@dataclass(frozen=True)
class HatsCatalogue:
    """What was written: the rows of each tile, and those that fit in none."""

    tile_rows: dict[Tile, int]
    unplaced_rows: int


def check_target(result: StoredResult, url: str, overwrite: bool) -> None:
    target = target_for(result, url, overwrite)
    target.check_place(holds_rows=True)
    names = result_schema_of(result).names
    if not {"ra", "dec"} <= set(names):
        raise ResultError(
            f"{result.folder.url} has no ra and dec, by which HATS places each row. "
            "Run on inputs that have them, or export to another format."
        )
    with storage_errors(url):
        entries = Folder(url).sizes().keys()
        filesystem, path = locate(f"{resolved(url)}/dataset")
        within = [name.removeprefix(f"{path}/") for name in filesystem.find(path)]
    is_tiles = all(map(_IN_DATASET.fullmatch, within))
    if entries and not (within and is_tiles and entries <= set(_ENTRIES)):
        raise ResultError(
            f"{url} holds files that `export` did not write. Choose another folder."
        )
    if entries and not overwrite:
        raise target.occupied()


def export_hats(
    result: StoredResult,
    url: str,
    workers: AbstractContextManager[MapFunction],
    on_progress: OnProgress,
    *,
    overwrite: bool = False,
) -> HatsCatalogue:
    """Build the catalogue beside `url`, then move it there.

    `workers` starts after the checks, and stops before scratch files are removed.
    """
    check_target(result, url, overwrite)
    name = base_name(url)
    place = resolved(url)  # A link may lead to another disk.
    folder = Folder(f"{parent(place)}/.{base_name(place)}.building")
    with storage_errors(url), locked(folder) as lock:
        try:
            clear_scratch(folder)
            with workers as map_tasks:
                builder = _Builder(result, lock, map_tasks, on_progress)
                catalogue = builder.build()
            write_description(folder, name, result, builder.schema, catalogue)
            check_target(result, url, overwrite)
            move_into_place(folder, Folder(place))
        finally:
            clear_scratch(folder)
    folder.remove_if_empty()
    return catalogue


class _Builder:
    def __init__(
        self,
        result: StoredResult,
        lock: Lock,
        map_tasks: MapFunction,
        on_progress: OnProgress,
    ) -> None:
        self.result = result
        self.lock = lock
        self.map_tasks = map_tasks
        self.on_progress = on_progress
        self.moves = 0
        schema = result_schema_of(result)
        self.schema = schema.insert(0, pa.field(KEY_COLUMN, pa.int64()))

    def build(self) -> HatsCatalogue:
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
        for rows in self.map_tasks(task, gatherings):
            counts.append(rows)
            self._advance(rows)
        unplaced, *placed = counts
        self._check(sum(counts), sum(placed))
        filled = {tile: rows for tile, rows in zip(tiles, placed, strict=True) if rows}
        return HatsCatalogue(filled, unplaced)

    def _sort(self, stride: int) -> list[SortedRows]:
        parts = stored_parts(self.result)
        task = partial(sort_part, self.lock, stride)
        files = []
        self._advance(0)
        for part, sorted_rows in zip(parts, self.map_tasks(task, parts), strict=True):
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


def write_description(
    folder: Folder,
    name: str,
    result: StoredResult,
    schema: pa.Schema,
    catalogue: HatsCatalogue,
) -> None:
    tiles = catalogue.tile_rows
    with atomic_output(folder.child("dataset/_common_metadata")) as file:
        pq.write_metadata(schema, file)
    lines = "".join(f"{tile.order},{tile.pixel}\n" for tile in tiles)
    folder.write("partition_info.csv", f"Norder,Npix\n{lines}")
    write_provenance(folder, result.provenance)
    properties = {
        "obs_collection": re.sub(r"[^\w.-]", "_", name, flags=re.ASCII),
        "dataproduct_type": "object",
        "hats_nrows": sum(tiles.values()),
        "hats_col_ra": "ra",
        "hats_col_dec": "dec",
        "hats_col_healpix": KEY_COLUMN,
        "hats_col_healpix_order": KEY_ORDER,
        "hats_order": max(tile.order for tile in tiles),
        "hats_builder": f"stellar-dask {__version__}",
        "hats_version": "v1.0",
    }
    folder.write(
        HATS_PROPERTIES_NAME, "".join(f"{k}={v}\n" for k, v in properties.items())
    )


def move_into_place(built: Folder, target: Folder) -> None:
    """The old catalogue is moved aside, and comes back if the swap fails."""
    target.create()
    moves = [
        *((target.child(n), built.child(f"old-{n}")) for n in reversed(_ENTRIES)),
        *((built.child(n), target.child(n)) for n in _ENTRIES),
    ]
    with ExitStack() as undo:
        for source, destination in moves:
            if Folder.around(source).has(base_name(source)):
                move(source, destination)
                undo.callback(move, destination, source)
        undo.pop_all()


def clear_scratch(folder: Folder) -> None:
    """Remove all but the lock: our own scratch files, or a killed export's."""
    filesystem, path = locate(folder.url)
    for name in folder.sizes():
        if name.lstrip(".").startswith(LOCK_PREFIX):
            continue
        if is_local(folder.url):
            filesystem.rm(f"{path}/{name}", recursive=True)
        else:  # Here `rm` would take brackets for a glob.
            for file in filesystem.find(f"{path}/{name}"):
                filesystem.rm_file(file)
