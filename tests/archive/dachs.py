"""A real TAP server with real Gaia DR3 rows, which cuts every answer at 500 rows.

`from tests.archive.dachs import dachs` gives a test module the fixture.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import Table

from benchmarks.dachs import load_tables, tap_server
from tests.archive.fake import simulated_two_mass
from tests.support import require, shared

ROW_LIMIT = 500
DOUBLES = ["ra", "dec", "parallax", "pmra", "pmdec"]
FLOATS = [
    *("parallax_error", "parallax_over_error", "ruwe", "bp_rp"),
    *(f"phot_{band}_mean_mag" for band in ("g", "bp", "rp")),
    *(
        f"{name}_gspphot{side}"
        for name in ("teff", "logg", "mh", "ag")
        for side in ("", "_lower", "_upper")
    ),
]
FLAME = [
    f"{name}_flame{side}"
    for name in ("mass", "radius")
    for side in ("", "_lower", "_upper")
]


@dataclass(frozen=True)
class Dachs:
    url: str
    sources: pd.DataFrame  # gaiadr3.gaia_source, by source_id.
    parameters: pd.DataFrame  # gaiadr3.astrophysical_parameters.
    infrared: pd.DataFrame  # What a fetch should make of the 2MASS tables.


@pytest.fixture(scope="session")
def dachs():
    is_installed = shutil.which("dachs") and os.geteuid() == 0
    is_ready = is_installed and subprocess.run(["pg_isready", "-q"]).returncode == 0
    require(is_ready, "needs DaCHS: run .ci/install-dachs as root")
    sources = real_sources()
    flame = _read("catalogs/flame_random500.csv")
    # Like the archive's, this table repeats a column of gaia_source.
    parameters = _typed(flame, [], ["teff_gspphot", *FLAME])
    neighbours, duplicates, two_mass, infrared = simulated_two_mass(sources)
    schemas = {
        "gaiadr1": {"tmass_original_valid": two_mass},
        "gaiadr3": {
            "gaia_source": sources,
            "astrophysical_parameters": parameters,
            "tmass_psc_xsc_best_neighbour": neighbours,
            "tmass_psc_xsc_join": duplicates,
        },
    }
    for schema, frames in schemas.items():
        load_tables(
            schema,
            {
                name: pa.Table.from_pandas(frame, preserve_index=False)
                for name, frame in frames.items()
            },
        )
    with tap_server(ROW_LIMIT) as url:
        yield Dachs(url, sources, parameters, infrared)


def real_sources():
    """Two cones, two all-sky samples and the nearest M dwarfs."""
    sample = _read("catalogs/random20k_gspphot_radius.csv")
    sample["parallax_error"] = sample.parallax / sample.parallax_over_error
    dwarfs = _read("training/cifuentes2025_carmenes_x_gaiadr3.csv", "GaiaDR3_id")
    dwarfs = dwarfs.rename(
        columns={"GaiaDR3_id": "source_id"}
        | {f"{band.upper()}_mag": f"phot_{band}_mean_mag" for band in ("g", "bp", "rp")}
    ).dropna(subset="source_id")
    dwarfs = dwarfs.assign(
        bp_rp=dwarfs.phot_bp_mean_mag - dwarfs.phot_rp_mean_mag,
        parallax_over_error=dwarfs.parallax / dwarfs.parallax_error,
    )
    field = Table.read(
        shared("data/catalogs/stil_gdr3_sm.fits"), unit_parse_strict="silent"
    )
    frames = [
        pd.read_parquet(shared("data/catalogs/cone_ra45_dec0_all_columns.parquet")),
        _read("catalogs/ngc188_all_columns.csv"),
        field["source_id", *DOUBLES, *FLOATS].to_pandas(),
        sample,
        dwarfs,
    ]
    rows = pd.concat([_typed(frame, DOUBLES, FLOATS) for frame in frames])
    rows = rows.drop_duplicates("source_id").sort_values("source_id")
    return rows.reset_index(drop=True)


def _read(name, id_column="source_id"):
    path = shared(f"data/{name}")
    return pd.read_csv(path, dtype={id_column: "Int64"}, low_memory=False).copy()


def _typed(frame, doubles, floats):
    types = {"source_id": "int64"} | dict.fromkeys(doubles, "float64")
    types |= dict.fromkeys(floats, "float32")
    return frame.reindex(columns=list(types)).astype(types)
