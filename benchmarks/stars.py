"""Inputs of any size: real Gaia rows, resampled with jitter."""

import shutil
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

DOUBLES = ("ra", "dec", "parallax", "pmra", "pmdec")
UNSELECTED = ("stil_gdr3_sm.fits", "gedr3_sm.fits")
NEARBY = ("random20k_gspphot_radius.csv", "near_100pc_50k.csv", "far_50k.csv")
ROWS_PER_FILE = 1_000_000
DISTINCT_FILES = 4  # Later files are copies, which cost as much to read and to answer.
BULK_ROWS = 500_000
HATS_ORDER = 2
# Riello et al. (2021): Gaia's zero points, and G less each 2MASS band from BP - RP.
ZERO_POINTS = {"g": 25.6874, "bp": 25.3385, "rp": 24.7479}
INFRARED_COLOURS = {
    "j": (-0.09338, 1.389, 0.01798),
    "h": (-0.1758, 2.011, -0.1048),
    "ks": (-0.1579, 2.089, -0.0981),
}


def _from_fits(path: Path) -> pd.DataFrame:
    table = Table.read(path, unit_parse_strict="silent")
    table.convert_bytestring_to_unicode()
    return table.to_pandas().rename(columns=str.lower)


def _field(catalogs: Path) -> pd.DataFrame:
    """Any rows that have proper motions, with their own positions."""
    samples = (_from_fits(catalogs / name) for name in UNSELECTED)
    pool = pd.concat(sample.reindex(columns=COLUMNS) for sample in samples)
    return pool.dropna(subset="pmra")


def _answered(pool: pd.DataFrame) -> pd.DataFrame:
    return pool[(stellar_dask.estimate(pool[COLUMNS]).status == "ok").to_numpy()]


def _answerable(catalogs: Path) -> pd.DataFrame:
    """Stars with good parallaxes, given random positions and the disc's motions."""
    pool = pd.concat((pd.read_csv(catalogs / n) for n in NEARBY), ignore_index=True)
    random, rows = np.random.default_rng(0), len(pool)
    pool["ra"] = random.uniform(0, 360, rows)
    pool["dec"] = np.degrees(np.arcsin(random.uniform(-1, 1, rows)))
    pool["bp_rp"] = pool.phot_bp_mean_mag - pool.phot_rp_mean_mag
    pool["parallax_error"] = pool.parallax / pool.parallax_over_error
    for name in ("pmra", "pmdec"):
        pool[name] = random.normal(0, 30, rows) * pool.parallax / 4.74
        pool[f"{name}_error"] = pool.parallax_error
    g, bp, rp = (
        10 ** (0.4 * (zero - pool[f"phot_{band}_mean_mag"]))
        for band, zero in ZERO_POINTS.items()
    )
    pool["phot_bp_rp_excess_factor"] = (bp + rp) / g
    pool["classprob_dsc_combmod_star"] = 1.0
    pool["ruwe"] = pool.ruwe.fillna(1.0)
    pool = pool.reindex(columns=COLUMNS).assign(source_id=0)
    for name, half_width in HALF_WIDTHS.items():
        pool[f"{name}_gspphot_lower"] = pool[f"{name}_gspphot"] - half_width
        pool[f"{name}_gspphot_upper"] = pool[f"{name}_gspphot"] + half_width
    return _answered(pool)


def _with_spectra(catalogs: Path) -> pd.DataFrame:
    """The answerable stars, with simulated spectra and 2MASS that agree with them."""
    pool, random = _answerable(catalogs).copy(), np.random.default_rng(1)
    found = stellar_dask.estimate(pool, extra="logg")
    measured = {
        ("teff", "teff_error"): (found.teff_adopted, 80),
        ("logg", "logg_error"): (found.logg_adopted, 0.1),
        ("feh", "feh_error"): (-0.1, 0.1),
    }
    for band, colour in INFRARED_COLOURS.items():
        magnitude = pool.phot_g_mean_mag - np.polyval(colour, pool.bp_rp)
        measured[f"{band}_m", f"{band}_msigcom"] = magnitude, 0.025
    for (name, error_name), (value, error) in measured.items():
        pool[name] = value + random.normal(0, error, len(pool))
        pool[error_name] = error
    return pool


MIXES = {"field": _field, "answerable": _answerable, "spectra": _with_spectra}


@cache
def _pool(catalogs: Path, mix: str) -> pd.DataFrame:
    return MIXES[mix](catalogs)


def resampled(catalogs: Path, mix: str, rows: int, seed: int) -> pa.Table:
    """Each row is moved by about a degree, and its other values by a thousandth."""
    pool, random = _pool(catalogs, mix), np.random.default_rng(seed)
    drawn = random.integers(len(pool), size=rows)
    columns = {"source_id": pa.array(random.integers(2**32, 2**62, rows))}
    for name in pool.columns.drop("source_id"):
        values, jitter = pool[name].to_numpy(float)[drawn], random.random(rows)
        if name == "ra":
            values = (values + 2 * jitter - 1) % 360
        elif name == "dec":
            values = values * 89 / 90 + 2 * jitter - 1
        else:
            values *= 1 - 2e-3 * jitter
        kind = np.float64 if name in DOUBLES else np.float32
        columns[name] = pa.array(values.astype(kind), mask=np.isnan(values))
    return pa.table(columns)


def write_parquet(catalogs: Path, mix: str, rows: int, folder: Path) -> None:
    """Files of a million rows, with pyarrow's default settings."""
    folder.mkdir()
    for index, first in enumerate(range(0, rows, ROWS_PER_FILE)):
        size, path = min(ROWS_PER_FILE, rows - first), folder / f"{index:03d}.parquet"
        if index >= DISTINCT_FILES and size == ROWS_PER_FILE:
            shutil.copyfile(folder / f"{index % DISTINCT_FILES:03d}.parquet", path)
        else:
            pq.write_table(resampled(catalogs, mix, size, seed=first), path)


def write_like(parquet: Path, target: Path) -> None:
    """The same rows as one file: CSV, FITS, or ECSV with spaces as astropy has it."""
    table = pq.read_table(parquet)
    if target.suffix == ".csv":
        pyarrow.csv.write_csv(table, target)
    elif target.suffix == ".fits":
        Table({name: table[name].to_numpy() for name in COLUMNS}).write(target)
    else:
        # Astropy would take minutes over the rows, so it writes only the header.
        Table.from_pandas(table[:0].to_pandas()).write(target)
        style = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
        with target.open("ab") as file:
            for batch in table.to_batches(100_000):
                text = pa.BufferOutputStream()
                pyarrow.csv.write_csv(batch, text, style)
                cells = text.getvalue().to_pybytes().replace(b" \n", b' ""\n')
                file.write(cells.replace(b"  ", b' "" ').replace(b"  ", b' "" '))


def write_small_files(parquet: Path, files: int, folder: Path) -> None:
    table = pq.read_table(parquet)
    rows = len(table) // files
    folder.mkdir()
    for index in range(files):
        pq.write_table(table.slice(index * rows, rows), folder / f"{index:04d}.parquet")


def write_hats(parquet: Path, folder: Path) -> None:
    """The same rows in HATS's folders, as 192 equal tiles that ignore positions."""
    table, tiles = pq.read_table(parquet), 12 * 4**HATS_ORDER
    leaves = folder / f"dataset/Norder={HATS_ORDER}/Dir=0"
    leaves.mkdir(parents=True)
    (folder / "hats.properties").write_text("dataproduct_type=object\n")
    for tile in range(tiles):
        rows = table[len(table) * tile // tiles : len(table) * (tile + 1) // tiles]
        pq.write_table(rows, leaves / f"Npix={tile}.parquet")


def write_bulk(catalogs: Path, rows: int, target: Path) -> None:
    """A file like ESA's: the archive's ECSV header, 152 columns, `null` cells, gzip."""
    lines = (catalogs / "archive_1714556098855O-result.ecsv").read_text().splitlines()
    header = [line for line in lines if line.startswith("#")]
    names = lines[len(header)].split(",")
    pool = _answered(_from_fits(catalogs / UNSELECTED[0]))[[n.lower() for n in names]]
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
