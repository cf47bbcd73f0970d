"""What users would do without us. Each runs as a process, importing only its needs."""

import pickle
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.columns import COLUMNS


def _two_workers() -> Any:
    from distributed import Client

    return Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


def copy(source: str, target: str) -> None:
    """The plain Dask copy."""
    import dask.dataframe as dd

    with _two_workers():
        dd.read_parquet(source).to_parquet(target)


def paper_inputs(stars: Any) -> Any:
    """The stacks' four inputs, roughly, from Gaia's columns: only time matters here."""
    import numpy as np

    luminosity = 10 ** (-0.4 * (stars.phot_g_mean_mag - 14.74)) / stars.parallax**2
    known = stars.teff_gspphot, luminosity, stars.mh_gspphot, stars.logg_gspphot
    values = np.column_stack(known).astype(float)
    return np.where(np.isnan(values), [5772, 1, 0, 4.4], values)


def plain_job(source: str, target: str, stacks_file: str) -> None:
    """The paper's stacks over partitions. Prints the seconds after start-up."""
    import dask.dataframe as dd

    def score(stars: Any, stacks: Any) -> Any:
        inputs = paper_inputs(stars)
        answers = {name: stack.predict(inputs) for name, stack in stacks.items()}
        return stars[["source_id"]].assign(**answers)

    with _two_workers() as client:
        [stacks] = client.scatter([load_stacks(stacks_file)], broadcast=True)
        meta = {"source_id": "int64", "mass": "float64", "radius": "float64"}
        started = time.perf_counter()
        stars = dd.read_parquet(source, split_row_groups=True)
        stars.map_partitions(score, stacks, meta=meta).to_parquet(target)
        print(time.perf_counter() - started)


def load_stacks(file: str) -> Any:
    return pickle.loads(Path(file).read_bytes())  # This same run wrote the file.


def lazy_estimate(source: str) -> None:
    """Ours, not a baseline: `estimate` on a Dask DataFrame, on the copy's cluster."""
    import dask.dataframe as dd

    import stellar_dask

    with _two_workers():  # Every column is made, though only one is averaged.
        stellar_dask.estimate(dd.read_parquet(source))["mass"].mean().compute()


def read_parquet(source: str) -> None:
    import pyarrow.parquet as pq

    pq.read_table(source)


def parse_bulk(source: str) -> None:
    import pandas as pd

    pd.read_csv(source, usecols=COLUMNS, comment="#")


def read_columns(source: str) -> None:
    """Prints the seconds that the format's own library takes, without its import."""
    import pyarrow.csv
    from astropy.table import Table

    started = time.perf_counter()
    if source.endswith(".csv"):
        wanted = pyarrow.csv.ConvertOptions(include_columns=COLUMNS)
        pyarrow.csv.read_csv(source, convert_options=wanted)
    else:
        Table.read(source)[COLUMNS].as_array()
    print(time.perf_counter() - started)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
