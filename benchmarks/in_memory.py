"""Prints as JSON the seconds that work in memory takes, and its baselines."""

import io
import json
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
from astropy.table import Table

import stellar_dask
from benchmarks.baselines import load_stacks, paper_inputs
from stellar_dask.api.estimator import Estimator
from stellar_dask.catalogs.tables import batch_from_table
from stellar_dask.cli.page.upload import estimate_upload

# The stacks' cost is proportional to the rows, and a million take them a minute.
STACK_SAMPLE_ROWS = 100_000
FEW_ROWS = 1000


def _median_seconds(work: Callable[[], object], repeats: int) -> float:
    work()
    return sorted(timeit.repeat(work, number=1, repeat=repeats))[repeats // 2]


def estimate(source: str, stacks_file: str) -> dict[str, float]:
    arrow = pq.read_table(source)
    frame = arrow.to_pandas()
    tables = {"pandas": frame, "Arrow": arrow, "astropy": Table.from_pandas(frame)}
    tables["Polars"] = pl.from_arrow(arrow)
    stacks = load_stacks(stacks_file).values()
    sample = paper_inputs(frame[:STACK_SAMPLE_ROWS])
    star = {"teff": 5772, "luminosity": 1, "feh": 0, "logg": 4.44}

    def predict(inputs: object) -> list[object]:
        return [stack.predict(inputs) for stack in stacks]

    seconds = {
        kind: _median_seconds(partial(stellar_dask.estimate, table), 3)
        for kind, table in tables.items()
    }
    scale = len(frame) / len(sample)
    seconds["stacks"] = scale * _median_seconds(partial(predict, sample), 1)
    seconds["one"] = _median_seconds(partial(stellar_dask.estimate, star), 101)
    seconds["stacks one"] = _median_seconds(
        partial(predict, [list(star.values())]), 101
    )
    few, estimator = frame[:FEW_ROWS], Estimator.load(None, None)
    stars = batch_from_table(few, estimator.read_options({}, {})).stars
    seconds["few"] = _median_seconds(partial(stellar_dask.estimate, few), 101)
    seconds["prediction"] = _median_seconds(partial(estimator.predict, stars), 101)
    return seconds


def upload(source: str) -> dict[str, float]:
    content, estimator = Path(source).read_bytes(), Estimator.load(None, None)

    def by_hand() -> None:
        stars = pd.read_csv(io.BytesIO(content))
        pd.concat([stars, stellar_dask.estimate(stars)], axis=1).to_csv(index=False)

    page = partial(estimate_upload, estimator, "stars.csv", content)
    return {"page": _median_seconds(page, 3), "by hand": _median_seconds(by_hand, 3)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
