"""Prints as JSON the seconds that `estimate` and the paper's stacks take."""

import json
import sys
import timeit
from collections.abc import Callable
from functools import partial

import pyarrow.parquet as pq
from astropy.table import Table

import stellar_dask
from benchmarks.baselines import load_stacks, paper_inputs

# The stacks' cost is proportional to the rows, and a million take them a minute.
STACK_SAMPLE_ROWS = 100_000


def _median_seconds(work: Callable[[], object], repeats: int) -> float:
    work()
    return sorted(timeit.repeat(work, number=1, repeat=repeats))[repeats // 2]


def main(source: str, stacks_file: str) -> None:
    arrow = pq.read_table(source)
    frame = arrow.to_pandas()
    tables = {"pandas": frame, "Arrow": arrow, "astropy": Table.from_pandas(frame)}
    stacks = load_stacks(stacks_file).values()
    sample = paper_inputs(frame[:STACK_SAMPLE_ROWS])
    star = {"teff": 5772, "luminosity": 1, "feh": 0, "logg": 4.44}

    def predict(inputs: object) -> list[object]:
        return [stack.predict(inputs) for stack in stacks]

    seconds = {
        kind: _median_seconds(partial(stellar_dask.estimate, table), 5)
        for kind, table in tables.items()
    }
    scale = len(frame) / len(sample)
    seconds["stacks"] = scale * _median_seconds(partial(predict, sample), 1)
    seconds["one"] = _median_seconds(partial(stellar_dask.estimate, star), 101)
    seconds["stacks one"] = _median_seconds(
        partial(predict, [list(star.values())]), 101
    )
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
