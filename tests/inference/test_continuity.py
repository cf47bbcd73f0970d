"""No gate makes the mass jump as one input changes smoothly."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from stellar_dask.runner.demo_catalogue import SAMPLE
from tests.inference.stars import estimate

STEPS = 1001
# How far each input is swept either way, in its own unit.
SHIFTS = {
    "phot_g_mean_mag": 1,
    "bp_rp": 0.2,
    "ra": 0.5,
    "dec": 0.5,
    "pmra": 2,
    "pmdec": 2,
    "ruwe": 0.7,
    "phot_bp_rp_excess_factor": 0.2,
    "ag_gspphot": 1,
    "av": 0.6,
    "logg": 0.4,
    "feh": 0.5,
    "ks_m": 0.8,
}
# Or by what factor.
FACTORS = {
    "parallax": 1.5,
    "parallax_error": 4,
    "distance": 1.5,
    "distance_error": 20,
    "teff": 1.1,
    "teff_error": 25,
    "teff_gspphot": 1.3,
    "luminosity": 2,
    "logg_error": 15,
    "feh_error": 8,
}


@pytest.fixture(scope="module")
def stars():
    """Simulated stars, with measurements that agree with their Gaia columns."""
    gaia = pq.read_table(str(SAMPLE)).to_pandas().sample(60, random_state=0)
    found = estimate(gaia)
    measured = pd.DataFrame(
        {
            "ag_gspphot": found["ag_adopted"].clip(lower=0.3),
            "av": 1.2 * found["ag_adopted"],
            "teff": found["teff_adopted"],
            "teff_gspphot": found["teff_adopted"],
            "luminosity": found["luminosity_adopted"],
            "logg": found["logg_adopted"],
            "feh": -0.2,
            "distance": found["distance_adopted"],
            "ks_m": gaia["phot_g_mean_mag"] - 1.8 * gaia["bp_rp"].clip(upper=2.2),
            "distance_error": 0.05 * found["distance_adopted"],
            "teff_error": 100,
            "logg_error": 0.1,
            "feh_error": 0.1,
        }
    )
    return gaia[found["status"] == "ok"], measured


@pytest.mark.parametrize("name", [*SHIFTS, *FACTORS])
def test_the_mass_moves_by_under_four_per_cent_in_a_fine_step(stars, name):
    gaia, measured = stars
    needed = {name, name.removesuffix("_error"), *["teff"] * (name == "luminosity")}
    base = gaia.join(measured[sorted(needed & set(measured))])
    rows = base.loc[base.index.repeat(STEPS)].reset_index(drop=True)
    along = np.tile(np.linspace(-1, 1, STEPS), len(base))
    rows[name] = (
        rows[name] + SHIFTS[name] * along
        if name in SHIFTS
        else rows[name] * FACTORS[name] ** along
    )
    mass = estimate(rows)["mass"].to_numpy().reshape(-1, STEPS)
    assert np.isfinite(mass).mean() > 0.7
    assert np.nanmax(np.abs(np.diff(np.log(mass)))) < np.log(1.04)
