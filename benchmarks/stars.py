"""Inputs of any size: real Gaia rows, resampled with jitter."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from astropy.table import Table
from isal import igzip

import stellar_dask
from benchmarks.columns import COLUMNS, HALF_WIDTHS

DOUBLES = ("ra", "dec", "parallax")
SAMPLES = {
    "answerable": ("random20k_gspphot_radius.csv", "near_100pc_50k.csv", "far_50k.csv"),
    "field": ("far_50k.csv",),
}
ROWS_PER_FILE = 1_000_000
BULK_ROWS = 500_000


@cache
def _pool(catalogs: Path, mix: str) -> pd.DataFrame:
    pool = pd.concat(pd.read_csv(catalogs / name) for name in SAMPLES[mix])
    pool["bp_rp"] = pool.phot_bp_mean_mag - pool.phot_rp_mean_mag
    pool["parallax_error"] = pool.parallax / pool.parallax_over_error
    pool = pool.reindex(columns=COLUMNS).reset_index(drop=True)
    pool["ruwe"] = pool.ruwe.fillna(1.0)
    for name, half_width in HALF_WIDTHS.items():
        pool[f"{name}_gspphot_lower"] = pool[f"{name}_gspphot"] - half_width
        pool[f"{name}_gspphot_upper"] = pool[f"{name}_gspphot"] + half_width
    return pool


def resampled(catalogs: Path, mix: str, rows: int, seed: int) -> pa.Table:
    """Twenty Gaia columns. In the answerable mix, every row gets an answer."""
    pool, random = _pool(catalogs, mix), np.random.default_rng(seed)
    tables: list[pa.Table] = []
    while sum(map(len, tables)) < rows:
        drawn = pool.sample(min(2 * rows, 250_000), replace=True, random_state=random)
        drawn *= random.normal(1, 1e-3, drawn.shape)
        drawn["source_id"] = random.integers(2**32, 2**62, len(drawn))
        drawn["ra"] = random.uniform(0, 360, len(drawn))
        drawn["dec"] = np.degrees(np.arcsin(random.uniform(-1, 1, len(drawn))))
        drawn = drawn.astype({n: "float32" for n in COLUMNS[1:] if n not in DOUBLES})
        if mix == "answerable":
            drawn = drawn[(stellar_dask.estimate(drawn).status == "ok").to_numpy()]
        tables.append(pa.Table.from_pandas(drawn, preserve_index=False))
    return pa.concat_tables(tables)[:rows].replace_schema_metadata().combine_chunks()


def _files(catalogs: Path, mix: str, rows: int) -> Iterator[pa.Table]:
    for first in range(0, rows, ROWS_PER_FILE):
        yield resampled(catalogs, mix, min(ROWS_PER_FILE, rows - first), seed=first)


def write_parquet(catalogs: Path, mix: str, rows: int, folder: Path) -> None:
    """Files of a million rows, with pyarrow's default settings."""
    folder.mkdir()
    for index, table in enumerate(_files(catalogs, mix, rows)):
        pq.write_table(table, folder / f"{index:03d}.parquet")


def write_like(parquet: Path, target: Path) -> None:
    """The same rows as one CSV or FITS file."""
    table = pq.read_table(parquet)
    if target.suffix == ".csv":
        pyarrow.csv.write_csv(table, target)
    else:
        Table({name: table[name].to_numpy() for name in COLUMNS}).write(target)


def write_bulk(catalogs: Path, rows: int, target: Path) -> None:
    """A file like ESA's: the archive's ECSV header, 152 columns, `null` cells, gzip."""
    lines = (catalogs / "archive_1714556098855O-result.ecsv").read_text().splitlines()
    header = [line for line in lines if line.startswith("#")]
    names = lines[len(header)].split(",")
    sample = Table.read(catalogs / "stil_gdr3_sm.fits", unit_parse_strict="silent")
    sample.convert_bytestring_to_unicode()
    pool = sample.to_pandas().rename(columns=str.lower)[[n.lower() for n in names]]
    floats = pool.select_dtypes("floating").dtypes.to_dict()
    random = np.random.default_rng(0)
    style = pyarrow.csv.WriteOptions(include_header=False, null_string="null")
    with igzip.open(target, "wb", compresslevel=2) as file:
        file.write("\n".join([*lines[: len(header) + 1], ""]).encode())
        for first in range(0, rows, 50_000):
            drawn = pool.sample(
                min(50_000, rows - first), replace=True, random_state=random
            )
            jitter = 1 - np.abs(random.normal(0, 1e-3, (len(drawn), len(floats))))
            drawn[list(floats)] = (drawn[list(floats)] * jitter).astype(floats)
            pyarrow.csv.write_csv(
                pa.Table.from_pandas(drawn, preserve_index=False), file, style
            )
