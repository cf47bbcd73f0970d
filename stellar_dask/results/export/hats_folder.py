"""A HATS catalogue's folder: what describes its tiles, and how it is put in place."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask import __version__
from stellar_dask.errors import ResultError
from stellar_dask.folders import Folder
from stellar_dask.locks import LOCK_PREFIX
from stellar_dask.results.export.target import already_exists, refuse_harm_to_run
from stellar_dask.results.export.tiling import KEY_COLUMN, KEY_ORDER, Tile
from stellar_dask.results.part_reading import result_schema_of
from stellar_dask.results.provenance import PROVENANCE_NAME, write_provenance
from stellar_dask.results.result import Result
from stellar_dask.storage import atomic_output, is_local, locate, storage_errors

PROPERTIES_NAME = "hats.properties"
UNPLACED_NAME = "rows_without_position.parquet"
# In the order in which they are put in place: a catalogue opens only with the last.
_ENTRIES = (
    *("dataset", UNPLACED_NAME, "partition_info.csv"),
    *(PROVENANCE_NAME, PROPERTIES_NAME),
)


@dataclass(frozen=True)
class Catalogue:
    """What was written: the rows of each tile, and those that fit in none."""

    tile_rows: dict[Tile, int]
    unplaced_rows: int


def check_target(result: Result, url: str, overwrite: bool) -> None:
    refuse_harm_to_run(result, url)
    names = result_schema_of(result).names
    if not {"ra", "dec"} <= set(names):
        raise ResultError(
            f"{result.folder.url} has no ra and dec, by which HATS places each row. "
            "Run on inputs that have them, or export to another format."
        )
    with storage_errors(url):
        entries = Folder(url).sizes().keys()
        within = Folder(f"{url}/dataset").sizes()
    is_tiles = all(name.startswith(("Norder=", "_common")) for name in within)
    if entries and not (within and is_tiles and entries <= set(_ENTRIES)):
        raise ResultError(
            f"{url} holds files that `export` did not write. Choose another folder."
        )
    if entries and not overwrite:
        raise already_exists(url)


def write_description(
    folder: Folder, name: str, result: Result, schema: pa.Schema, catalogue: Catalogue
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
    folder.write(PROPERTIES_NAME, "".join(f"{k}={v}\n" for k, v in properties.items()))


def move_into_place(built: Folder, target: Folder) -> None:
    filesystem, destination = locate(target.url)
    source = locate(built.url)[1]
    target.create()
    for name in filter(target.has, reversed(_ENTRIES)):
        filesystem.rm(f"{destination}/{name}", recursive=True)
    for name in filter(built.has, _ENTRIES):
        whole = f"{source}/{name}"  # An object store has no folders to rename.
        for path in [whole] if is_local(target.url) else filesystem.find(whole):
            filesystem.mv(path, destination + path.removeprefix(source))


def clear_scratch(folder: Folder) -> None:
    """Remove all but the lock: our own scratch files, or a killed export's."""
    filesystem, path = locate(folder.url)
    for name in folder.sizes():
        if not name.lstrip(".").startswith(LOCK_PREFIX):
            filesystem.rm(f"{path}/{name}", recursive=True)
