"""Fetch 500,000 rows beside plain astroquery. Needs root and .ci/install-dachs."""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.dachs import load_tables, tap_server
from benchmarks.measure import HEADER, Command, Row, ours, peaks_of, python
from benchmarks.stars import resampled

ROWS = 500_000
ROW_LIMIT = 3_000_000  # Astroquery asks for all the rows at once.
LARGER = 9  # Memory is flat if this many times the rows take no more of it.


def fetch_beside_astroquery(catalogs: Path) -> Iterator[Row]:
    stars = resampled(catalogs, "field", LARGER * ROWS, seed=0)
    tables = {"stars": stars[:ROWS], "more_stars": stars}
    load_tables("benchmark", {n: t.sort_by("source_id") for n, t in tables.items()})
    with tap_server(ROW_LIMIT) as url, tempfile.TemporaryDirectory() as scratch:

        def fetch(table: str) -> Command:
            selection = "--table", f"benchmark.{table}", "--where", "ra >= 0"
            return ours(
                "fetch", "--tap-url", url, *selection, "-o", f"{scratch}/{table}"
            )

        seconds, peak = _measured(fetch("stars"), f"{scratch}/stars", ROWS)
        adql = json.loads(Path(scratch, "stars/_fetch.json").read_text())["adql"]
        plain = f"{scratch}/plain.parquet"
        plain_seconds, plain_peak = _measured(
            python("fetch_baseline", url, adql, plain), plain, ROWS
        )
        yield Row(f"Fetch {ROWS:,} rows", seconds, "astroquery", plain_seconds, 1)
        yield Row("Its peak memory", peak, "astroquery", plain_peak, 1, "MB")
        rows = LARGER * ROWS
        _, larger_peak = _measured(fetch("more_stars"), f"{scratch}/more_stars", rows)
        work = f"Peak memory fetching {rows:,} rows"
        yield Row(work, larger_peak, f"{ROWS:,} rows", peak, 1.2, "MB")


def _measured(command: Command, output: str, rows: int) -> tuple[float, float]:
    """Seconds and peak megabytes of a command that must deliver every row."""
    started = time.perf_counter()
    peak, _ = peaks_of(command)
    seconds = time.perf_counter() - started
    if (found := len(pq.read_table(output, columns=["source_id"]))) != rows:
        raise SystemExit(f"{output} has {found:,} rows, not {rows:,}.")
    return seconds, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.fetch", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("../shared/data"),
        help="holds catalogs/ with real Gaia rows",
    )
    catalogs = parser.parse_args().data / "catalogs"
    print(HEADER)
    for row in fetch_beside_astroquery(catalogs):
        print(row, flush=True)
