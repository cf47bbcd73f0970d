"""The two tasks of a HATS export. Rows pass between them in files, not Dask's memory.

The first sorts a part by position into small blocks; the second gathers the blocks
that touch one tile.
"""

import base64
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.batches import arrow_array
from stellar_dask.errors import ClusterError
from stellar_dask.folders import Folder
from stellar_dask.results.export.tiling import (
    KEY_COLUMN,
    NO_POSITION,
    Keys,
    position_keys,
)
from stellar_dask.results.part_reading import StoredPart
from stellar_dask.schema import ESTIMATE_COLUMNS, IDENTITY_COLUMNS
from stellar_dask.storage import atomic_output, is_local, locate, storage_errors

SORTED_ROWS = 1_000_000
BLOCK_ROWS = 4096
ROW_GROUP_ROWS = 131_072


@dataclass(frozen=True)
class Workshop:
    """The folder in which a catalogue is built, and the lock that marks it."""

    folder: Folder
    lock_name: str

    def check(self) -> None:
        if not self.folder.has(self.lock_name):
            raise ClusterError(
                f"A worker does not see the same {self.folder.url} as this machine. "
                "Export to a file system that all share, or to an object store."
            )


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


def sort_part(workshop: Workshop, stride: int, part: StoredPart) -> list[SortedRows]:
    """Sort the part's rows by position, sampling one key in every `stride`."""
    stem = part.url.rpartition("/")[2].removesuffix(".parquet")
    # Without a random start, many small parts would bias the sample.
    random = np.random.default_rng(list(stem.encode()))
    done = []
    with storage_errors(workshop.folder.url):
        workshop.check()
        for index, table in enumerate(_joined(part.tables(most_rows=SORTED_ROWS))):
            keys = position_keys(table["ra"].to_numpy(), table["dec"].to_numpy())
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
            name = f"{stem}-{index}.arrow"
            rows = table.take(order).add_column(0, KEY_COLUMN, arrow_array(keys))
            _write_blocks(workshop.folder.child(name), rows)
            lasts = np.append(keys[BLOCK_ROWS - 1 : -1 : BLOCK_ROWS], keys[-1])
            sample = keys[random.integers(stride) :: stride].copy()
            done.append(SortedRows(name, keys[::BLOCK_ROWS].copy(), lasts, sample))
    return done


def write_tile(workshop: Workshop, schema: pa.Schema, gathering: Gathering) -> int:
    """Write the tile, if it has any rows, and return how many."""
    with storage_errors(workshop.folder.url):
        workshop.check()
        tables = _gathered(workshop.folder, gathering)
        first = next(tables, None)
        if first is None:
            return 0
        tables = itertools.chain([first], tables)
        if gathering.start != NO_POSITION:  # Those can be many, and have no order.
            tables = iter([pa.concat_tables(tables).sort_by(KEY_COLUMN)])
        url = workshop.folder.child(gathering.path)
        Folder(url.rpartition("/")[0]).create()
        return _write_parquet(url, schema, first.schema, tables)


def _joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join row groups while they fit, so that a tile has fewer files to visit."""
    waiting: list[pa.Table] = []
    for table in tables:
        if waiting and sum(map(len, waiting)) + len(table) > SORTED_ROWS:
            yield pa.concat_tables(waiting)
            waiting.clear()
        waiting.append(table)
    if waiting:
        yield pa.concat_tables(waiting)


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
    words = [field.name for field in encoded if pa.types.is_dictionary(field.type)]
    with (
        atomic_output(url) as file,
        pq.ParquetWriter(
            file,
            encoded,
            store_schema=False,
            use_dictionary=[*words, "flags"],
            compression={
                n: "none" if n in ESTIMATE_COLUMNS else "snappy" for n in schema.names
            },
            write_statistics=[KEY_COLUMN, *IDENTITY_COLUMNS],
        ) as writer,
    ):
        for table in tables:
            writer.write_table(table, row_group_size=ROW_GROUP_ROWS)
            rows += len(table)
        # As in a part, words are written from their codes and read as plain strings.
        stored = base64.b64encode(schema.serialize())
        writer.add_key_value_metadata({**schema.metadata, b"ARROW:schema": stored})
    return rows
