"""Small tables of stars, and the shipped model's answers for them."""

import numpy as np
import pandas as pd
from astropy.io import fits

from stellar_dask.inference.model import load_model
from stellar_dask.schema import VALUE_COLUMNS, StarType
from stellar_dask.training.calibration_set import estimates_of
from tests.support import shared

PROBABILITIES = [f"p_{kind.word}" for kind in StarType]
# The Sun at 50 pc.
SOLAR_TWIN = {
    "ra": 190.0,
    "dec": 30.0,
    "parallax": 20.0,
    "parallax_error": 0.02,
    "phot_g_mean_mag": 8.165,
    "bp_rp": 0.82,
}


def estimate(rows, offset=None):
    predictor = load_model().predictor
    return estimates_of(predictor, pd.DataFrame(rows), offset, predictor.extras)


def one(base=None, offset=None, **inputs):
    return estimate([{**(base or {}), **inputs}], offset).iloc[0]


def nearby(absolute_g, bp_rp, distance_pc=40, **more):
    g_mag = absolute_g + 5 * np.log10(distance_pc / 10)
    return one(
        SOLAR_TWIN,
        parallax=1000 / distance_pc,
        phot_g_mean_mag=g_mag,
        bp_rp=bp_rp,
        **more,
    )


def width(star, quantity):
    return np.log(star[f"{quantity}_upper"] / star[f"{quantity}_lower"]) / 2


def gaia_file(name):
    table = pd.read_csv(shared(f"data/catalogs/{name}"))
    colour = table["phot_bp_mean_mag"] - table["phot_rp_mean_mag"]
    error = table["parallax"] / table["parallax_over_error"]
    return table.assign(bp_rp=colour, parallax_error=error)


def gaia_fits(name):
    table = fits.getdata(shared(f"data/catalogs/{name}"), 1)
    names = load_model().predictor.inputs & set(table.names)
    return pd.DataFrame({name: table[name].astype(float) for name in sorted(names)})


def assert_sound(result):
    """What must hold of any answer, whatever the input."""
    values = result[list(VALUE_COLUMNS)]
    assert not np.isinf(values).any(axis=None)
    assert not (values < 0).any(axis=None)
    status = result["status"].astype(str)
    has = {
        "mass": status == "ok",
        "star_type": status.isin(["ok", "pre_main_sequence"]),
        "radius": status.isin(["ok", "pre_main_sequence", "hot_subdwarf"]),
    }
    for name in ("route", "teff_adopted", "luminosity_adopted"):
        has[name] = has["radius"]
    for name, expected in has.items():
        assert (result[name].notna() == expected).all(), name
    has["density"] = has["logg_adopted"] = has["mass"]
    for name in ("mass", "radius", "density"):
        rows = result[has[name]]
        assert (rows[f"{name}_lower"] > 0).all()
        assert (rows[f"{name}_lower"] < rows[name]).all()
        assert (rows[name] < rows[f"{name}_upper"]).all()
    has_age = has["mass"] & ~result["star_type"].isin(["white_dwarf", "brown_dwarf"])
    assert (result["age"].notna() == has_age).all()
    for name in (n.removesuffix("_lower") for n in result if n.endswith("_lower")):
        ends = result[[f"{name}_lower", name, f"{name}_upper"]]
        assert ends.isna().sum(axis=1).isin([0, 3]).all(), name
        assert np.isfinite(ends.dropna()).all(axis=None), name
        assert (
            ends.dropna().diff(axis=1).iloc[:, 1:] >= -1e-6 * ends.abs().max().max()
        ).all(axis=None), name
    typed = result[has["star_type"]]
    np.testing.assert_allclose(typed[PROBABILITIES].sum(axis=1), 1, atol=1e-5)
    likeliest = typed[PROBABILITIES].idxmax(axis=1).astype(str).str[2:]
    assert (likeliest == typed["star_type"].astype(str)).all()
    assert result.loc[~has["star_type"], PROBABILITIES].isna().all(axis=None)
