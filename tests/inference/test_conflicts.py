"""Inputs that disagree, and the parallax zero point."""

import numpy as np
import pytest

from stellar_dask.batches import Stars
from stellar_dask.inference.model import load_model
from stellar_dask.schema import Flag
from tests.inference.stars import SOLAR_TWIN, one, width

GIANT = {**SOLAR_TWIN, "phot_g_mean_mag": 12.3, "bp_rp": 1.25, "parallax": 0.5}


@pytest.mark.parametrize(
    "wrong",
    [
        {"teff": 5772, "logg": 2.5, "logg_error": 0.05},
        {"teff": 5772, "luminosity": 1, "logg": 1.5, "logg_error": 0.02},
        {"distance": 500},
        {"distance": 8500, "distance_error": 100},
        {"ebv": 0.4},
        {"j_m": 5.1, "h_m": 4.6, "ks_m": 4.5},
    ],
)
def test_the_more_reliable_input_is_followed_and_the_row_flagged(wrong):
    star = one(SOLAR_TWIN, **wrong)
    assert star.status == "ok"
    assert star["flags"] & Flag.INPUTS_CONFLICT
    assert (star.mass, star.radius) == pytest.approx((1, 1), abs=0.07)


def test_inputs_that_agree_are_not_flagged():
    right = {"teff": 5772, "logg": 4.5, "distance": 51, "ebv": 0.01, "ks_m": 6.76}
    assert not one(SOLAR_TWIN, **right)["flags"] & Flag.INPUTS_CONFLICT


def test_a_precise_distance_outranks_a_poor_parallax():
    star = one(GIANT, parallax_error=0.2, distance=1500, distance_error=20)
    assert star.distance_adopted == pytest.approx(1500, rel=0.01)
    assert not star["flags"] & (Flag.INPUTS_CONFLICT | Flag.DISTANCE_FROM_PRIOR)


def test_a_distance_with_no_error_is_no_better_than_its_parallax():
    poor = {**GIANT, "parallax": 0.1, "parallax_error": 0.03}
    assert width(one(poor, distance=10_000), "radius") > 0.12


def test_a_spectroscopic_gravity_is_not_believed_to_its_quoted_error():
    giant = {"teff": 4750, "teff_error": 8, "logg": 2.6, "feh": 0, "feh_error": 0.01}
    assert width(one(giant, logg_error=0.03), "logg_adopted") * 2.6 > 0.04
    assert width(one(giant, logg_error=0.005), "logg_adopted") * 2.6 < 0.012


@pytest.mark.parametrize(
    ("g_mag", "bp_rp", "microarcseconds"), [(10.8, 1.14, -34.9), (15.9, 1.14, -43.5)]
)
def test_the_zero_point_is_the_published_one(g_mag, bp_rp, microarcseconds):
    """On the ecliptic, at a wavenumber of 1.48, it is q00 - q02 / 3."""
    star = {"ra": 0, "dec": 0, "phot_g_mean_mag": g_mag, "bp_rp": bp_rp}
    stars = Stars(1, {name: np.array([value], "f") for name, value in star.items()})
    found = load_model().predictor.block(stars)["dr3_zero_point"]
    assert 1000 * found == pytest.approx(microarcseconds, abs=0.3)


@pytest.mark.parametrize(("bias", "corrected"), [(-0.01, 0.51), (np.nan, 0.5)])
def test_dr4_rows_get_their_own_bias_and_never_dr3s(bias, corrected):
    star = {**GIANT, "tentative_parallax_bias": bias}
    inputs = {name: np.array([value], "f") for name, value in star.items()}
    stars = Stars(1, inputs, flags=np.array([Flag.NEWER_PASSBANDS], np.int32))
    radius = load_model().predictor.predict(stars).value("radius")[0]
    assert radius == pytest.approx(one(GIANT, 0, parallax=corrected).radius, rel=1e-5)
    assert radius > 1.005 * one(GIANT).radius
