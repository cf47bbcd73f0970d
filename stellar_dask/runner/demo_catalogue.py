"""A toy Galaxy for the demo: simulated stars, good only for trying the tool."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.storage import atomic_output

# Rough ridge lines in Gaia's HR diagram, each with its share of the stars, its spread
# in magnitude, and (BP-RP, absolute G) knots that are equally likely to hold a star.
_POPULATIONS = (
    (0.50, 0.20, [(0.5, 3.1), (0.8, 4.5), (1.0, 5.5), (1.45, 7.0), (1.85, 8.1)]),
    (0.27, 0.25, [(1.85, 8.1), (2.25, 9.4), (2.65, 10.6), (3.1, 12.2), (3.9, 14.2)]),
    (0.06, 0.30, [(-0.25, -1.3), (-0.05, 0.9), (0.15, 1.9), (0.33, 2.4), (0.5, 3.1)]),
    (0.04, 0.30, [(0.65, 2.8), (0.85, 3.1), (1.05, 3.2)]),
    (0.09, 0.30, [(1.1, 2.7), (1.18, 0.8), (1.25, 0.3), (1.45, -0.4), (2.0, -1.6)]),
    (0.04, 0.20, [(-0.35, 10.6), (0.0, 11.9), (0.4, 13.2), (0.8, 14.3), (1.2, 15.3)]),
)  # fmt: skip
_ROWS_PER_GROUP = 125_000


def write_demo_catalogue(path: Path, stars: int) -> None:
    """The same simulated stars every time, made a row group at a time."""
    random = np.random.default_rng(0)
    firsts = range(0, stars, _ROWS_PER_GROUP)
    with (
        atomic_output(str(path)) as file,
        pq.ParquetWriter(
            file, _simulate(random, 0, 0).schema, use_dictionary=False
        ) as out,
    ):
        for first in firsts:
            out.write_table(
                _simulate(random, first, min(_ROWS_PER_GROUP, stars - first))
            )


def _simulate(random: np.random.Generator, first: int, rows: int) -> pa.Table:
    colour, absolute_g = np.empty(rows), np.empty(rows)
    shares = [share for share, _, _ in _POPULATIONS]
    population = random.choice(len(shares), rows, p=shares)
    for index, (_, spread_mag, knots) in enumerate(_POPULATIONS):
        chosen = population == index
        along = random.uniform(0, len(knots) - 1, chosen.sum())
        colours, magnitudes = np.transpose(knots)
        colour[chosen] = np.interp(along, range(len(knots)), colours)
        ridge = np.interp(along, range(len(knots)), magnitudes)
        absolute_g[chosen] = random.normal(ridge, spread_mag)
    # Out to where a star fades to G = 18, or 2 kpc.
    reach_pc = np.minimum(10 ** ((18 - absolute_g) / 5 + 1), 2000)
    distance_pc = reach_pc * np.sqrt(random.uniform(0.001, 1, rows))
    extinction_g = random.uniform(0, 0.3, rows) * -np.expm1(-distance_pc / 500)
    g = absolute_g + 5 * np.log10(distance_pc / 10) + extinction_g
    error_mas = 0.015 + 0.5 * 10 ** (0.3 * (g - 20))
    columns = {
        "ra": random.uniform(0, 360, rows),
        "dec": np.degrees(np.arcsin(random.uniform(-1, 1, rows))),
        "parallax": random.normal(1000 / distance_pc - 0.017, error_mas),
        "parallax_error": error_mas.astype(np.float32),
        "phot_g_mean_mag": g.astype(np.float32),
        "bp_rp": random.normal(colour + 0.53 * extinction_g, 0.015).astype(np.float32),
    }
    return pa.table({"source_id": np.arange(first, first + rows), **columns})
