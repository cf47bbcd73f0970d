"""The demo's catalogue: copies of a small sample of the simulated Galaxy."""

from importlib import resources
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.storage import atomic_output

SAMPLE = resources.files("stellar_dask.models") / "simulated_stars.parquet"
_ROWS_PER_GROUP = 125_000
# How far a copy strays from its original: in the column's unit, or in its errors.
_SCATTER = {"ra": 0.03, "dec": 0.03, "phot_g_mean_mag": 0.06, "bp_rp": 0.015}
_SCATTER_IN_ERRORS = 0.3


def write_demo_catalogue(path: Path, stars: int) -> None:
    """The same simulated stars every time, made a row group at a time."""
    random, sample = np.random.default_rng(0), pq.read_table(str(SAMPLE))
    schema = _copies(sample, random, 0, 0).schema
    with (
        atomic_output(str(path)) as file,
        pq.ParquetWriter(file, schema, use_dictionary=False) as out,
    ):
        for first in range(0, stars, _ROWS_PER_GROUP):
            rows = min(_ROWS_PER_GROUP, stars - first)
            out.write_table(_copies(sample, random, first, rows))


def _copies(
    sample: pa.Table, random: np.random.Generator, first: int, rows: int
) -> pa.Table:
    drawn = random.integers(len(sample), size=rows)
    columns = {name: sample[name].to_numpy()[drawn] for name in sample.column_names}
    errors = {
        n: _SCATTER_IN_ERRORS * columns[f"{n}_error"]
        for n in ("parallax", "pmra", "pmdec")
    }
    for name, scatter in (_SCATTER | errors).items():
        columns[name] += scatter * random.standard_normal(rows, np.float32)
    columns["ra"] = columns["ra"].astype(float) % 360
    columns["dec"] = np.clip(columns["dec"].astype(float), -90, 90)
    return pa.table({"source_id": np.arange(first, first + rows), **columns})
