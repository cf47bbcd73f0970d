"""HEALPix tiles of about equal size, and the tasks that fill them through files.

One task sorts a part by position into small blocks; the other gathers the blocks that
touch one tile. No rows pass through Dask's memory.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import astropy.units as u
import numpy as np
import pyarrow as pa
from astropy_healpix import lonlat_to_healpix
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, joined
from stellar_dask.locks import Lock
from stellar_dask.results.part import StoredPart, result_writer
from stellar_dask.schema import IDENTITY_COLUMNS
from stellar_dask.storage import (
    Folder,
    atomic_output,
    base_name,
    is_local,
    locate,
    storage_errors,
)

Keys = NDArray[np.int64]

KEY_COLUMN = "_healpix_29"
KEY_ORDER = 29
NO_POSITION = -1
# 0.4 arcsec: stars that still share a tile here share a position.
DEEPEST_ORDER = 19

SORTED_ROWS = 1_000_000
BLOCK_ROWS = 4096
ROW_GROUP_ROWS = 131_072


@dataclass(frozen=True)
class Tile:
    order: int
    pixel: int

    @property
    def keys(self) -> tuple[int, int]:
        """The first key in the tile, and the first after it."""
        shift = 2 * (KEY_ORDER - self.order)
        return self.pixel << shift, (self.pixel + 1) << shift

    @property
    def folder(self) -> str:
        return f"dataset/Norder={self.order}/Dir={self.pixel // 10_000 * 10_000}"

    @property
    def path(self) -> str:
        return f"{self.folder}/Npix={self.pixel}.parquet"


def position_keys(ra_deg: NDArray[np.float64], dec_deg: NDArray[np.float64]) -> Keys:
    """Each position's nested pixel. A Gaia id's own pixel is not always that one."""
    is_placed = np.isfinite(ra_deg) & (np.abs(dec_deg) <= 90)
    keys = np.full(len(ra_deg), NO_POSITION)
    keys[is_placed] = lonlat_to_healpix(
        ra_deg[is_placed] % 360 << u.deg,
        dec_deg[is_placed] << u.deg,
        2**KEY_ORDER,
        order="nested",
    )
    return keys


def plan_tiles(sample: Keys, most_sampled: float) -> Iterator[Tile]:
    """Tiles that cover the whole sky, each with at most that many sampled keys."""
    ordered = np.sort(sample)

    def split(tile: Tile) -> Iterator[Tile]:
        start, stop = np.searchsorted(ordered, tile.keys)
        if stop - start <= most_sampled or tile.order == DEEPEST_ORDER:
            yield tile
        else:
            for child in range(4):
                yield from split(Tile(tile.order + 1, 4 * tile.pixel + child))

    for pixel in range(12):
        yield from split(Tile(0, pixel))


@dataclass(frozen=True)
class SortedRows:
    """A file of blocks: the first and last key of each, and a sample of all keys."""

    name: str
    firsts: Keys
    lasts: Keys
    sample: Keys

    def blocks_touching(self, start: int, stop: int) -> range:
        return range(self.lasts.searchsorted(start), self.firsts.searchsorted(stop))


@dataclass(frozen=True)
class Gathering:
    """The rows with keys from `start` to before `stop`, and the blocks to look in."""

    path: str
    start: int
    stop: int
    blocks: dict[str, range]


def sort_part(lock: Lock, stride: int, part: StoredPart) -> list[SortedRows]:
    """Sort the part's rows by position, sampling one key in every `stride`."""
    stem = base_name(part.url).removesuffix(".parquet")
    # Without a random start, many small parts would bias the sample.
    random = np.random.default_rng(list(stem.encode()))
    done = []
    with storage_errors(lock.folder.url):
        lock.check()
        # Row groups are joined, so that a tile has fewer files to visit.
        tables = joined(part.tables(most_rows=SORTED_ROWS), SORTED_ROWS)
        for index, table in enumerate(tables):
            keys = position_keys(table["ra"].to_numpy(), table["dec"].to_numpy())
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
            name = f"{stem}-{index}.arrow"
            rows = table.take(order).add_column(0, KEY_COLUMN, arrow_array(keys))
            _write_blocks(lock.folder.child(name), rows)
            lasts = np.append(keys[BLOCK_ROWS - 1 : -1 : BLOCK_ROWS], keys[-1])
            sample = keys[random.integers(stride) :: stride].copy()
            done.append(SortedRows(name, keys[::BLOCK_ROWS].copy(), lasts, sample))
    return done


def write_tile(lock: Lock, schema: pa.Schema, gathering: Gathering) -> int:
    """Write the tile, if it has any rows, and return how many."""
    with storage_errors(lock.folder.url):
        lock.check()
        tables = _gathered(lock.folder, gathering)
        first = next(tables, None)
        if first is None:
            return 0
        tables = itertools.chain([first], tables)
        if gathering.start != NO_POSITION:  # Those can be many, and have no order.
            tables = iter([pa.concat_tables(tables).sort_by(KEY_COLUMN)])
        url = lock.folder.child(gathering.path)
        Folder.around(url).create()
        return _write_parquet(url, schema, first.schema, tables)


def _write_blocks(url: str, table: pa.Table) -> None:
    with (
        atomic_output(url) as file,
        pa.ipc.new_file(file, table.schema) as writer,
    ):
        writer.write_table(table.combine_chunks(), max_chunksize=BLOCK_ROWS)


def _gathered(folder: Folder, gathering: Gathering) -> Iterator[pa.Table]:
    for name, blocks in gathering.blocks.items():
        filesystem, path = locate(folder.child(name))
        with (
            pa.OSFile(path) if is_local(folder.url) else filesystem.open(path, "rb")
        ) as file:
            reader = pa.ipc.open_file(file)
            table = pa.Table.from_batches(map(reader.get_batch, blocks))
        start, stop = np.searchsorted(
            table[KEY_COLUMN].to_numpy(), [gathering.start, gathering.stop]
        )
        if start < stop:
            # A copy: a slice would keep other tiles' rows in memory.
            yield pa.table(pa.concat_batches(table[start:stop].to_batches()))


def _write_parquet(
    url: str, schema: pa.Schema, encoded: pa.Schema, tables: Iterable[pa.Table]
) -> int:
    rows = 0
    with (
        atomic_output(url) as file,
        result_writer(
            file,
            schema,
            encoded,
            {},
            write_statistics=[KEY_COLUMN, *IDENTITY_COLUMNS],
        ) as writer,
    ):
        for table in tables:
            writer.write_table(table, row_group_size=ROW_GROUP_ROWS)
            rows += len(table)
    return rows
