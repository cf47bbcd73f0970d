"""A benchmark's input files, each made on first use."""

import pickle
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import stars
from stellar_dask.training.paper import fit_paper_stacks


@dataclass(frozen=True)
class Inputs:
    data: Path
    scratch: Path
    rows: int
    repeats: int

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    def _made(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.scratch / name
        if not path.exists():
            staged = path.with_name(f"new-{name}")
            shutil.rmtree(staged, ignore_errors=True)  # Left by an interrupted run.
            staged.unlink(missing_ok=True)
            make(staged)
            staged.rename(path)
        return path

    def parquet(self, rows: int, mix: str = "answerable") -> Path:
        write = partial(stars.write_parquet, self.data / "catalogs", mix, rows)
        return self._made(f"{mix}-{rows}", write)

    def row_groups(self, rows: int, group_rows: int) -> Path:
        def write(path: Path) -> None:
            table = pq.read_table(self.parquet(rows))
            pq.write_table(table, path, row_group_size=group_rows)

        return self._made(f"groups-{rows}-{group_rows}.parquet", write)

    def single_file(self, rows: int, ending: str) -> Path:
        write = partial(stars.write_like, self.parquet(rows))
        return self._made(f"stars-{rows}.{ending}", write)

    def small_files(self, rows: int, files: int) -> Path:
        write = partial(stars.write_small_files, self.parquet(rows), files)
        return self._made(f"files-{rows}-{files}", write)

    def hats(self, rows: int) -> Path:
        return self._made(f"hats-{rows}", partial(stars.write_hats, self.parquet(rows)))

    def bulk(self) -> Path:
        write = partial(stars.write_bulk, self.data / "catalogs", stars.BULK_ROWS)
        return self._made("GaiaSource_000000-003111.csv.gz", write)

    def stacks(self) -> Path:
        def fit(path: Path) -> None:
            path.write_bytes(pickle.dumps(fit_paper_stacks(self.data / "training")))

        return self._made("stacks.pickle", fit)
