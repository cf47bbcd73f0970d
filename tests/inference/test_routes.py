"""Which inputs answer a row, and the reason when none can."""

import numpy as np
import pytest

from stellar_dask.batches import Stars
from stellar_dask.inference.model import load_model
from stellar_dask.inputs import INPUT_COLUMNS
from stellar_dask.schema import Flag, Status
from tests.inference.stars import SOLAR_TWIN, one, width

NAN = np.nan
REDDENED_B_STAR = {"phot_g_mean_mag": 11.5, "bp_rp": 0.8, "distance": 1200, "av": 2}
SUN = {"teff": 5772, "luminosity": 1}


@pytest.mark.parametrize(
    ("inputs", "route"),
    [
        (SOLAR_TWIN, "photometry"),
        ({"phot_g_mean_mag": 8.165, "bp_rp": 0.82, "distance": 50}, "photometry"),
        ({"phot_g_mean_mag": 8.165, "bp_rp": 0.82, "parallax": 20}, "photometry"),
        ({**SOLAR_TWIN, "feh": 0}, "photometry"),
        ({**SOLAR_TWIN, "logg": 4.44}, "photometry"),
        ({**SOLAR_TWIN, "teff_gspphot": 5700}, "photometry"),
        ({**SOLAR_TWIN, "teff": 5772}, "temperature"),
        ({**SOLAR_TWIN, "teff": 5772, "bp_rp": NAN}, "temperature"),
        ({**SOLAR_TWIN, "teff_gspphot": 5772, "bp_rp": NAN}, "temperature"),
        (SUN, "luminosity"),
        ({**SOLAR_TWIN, **SUN}, "luminosity"),
        ({"teff_gspphot": 5772, "luminosity": 1}, "luminosity"),
        ({"teff": 5772, "logg": 4.44}, "gravity"),
        ({**SOLAR_TWIN, "parallax": NAN, "teff": 5772, "logg": 4.44}, "gravity"),
        ({**SOLAR_TWIN, "teff": 0, "distance": -1}, "photometry"),
        ({**SOLAR_TWIN, "j_m": 7.16, "h_m": 6.81, "ks_m": 6.76}, "photometry"),
    ],
)
def test_every_sufficient_set_of_inputs_finds_the_sun(inputs, route):
    star = one(inputs)
    assert (star.status, star.route, star.star_type) == ("ok", route, "main_sequence")
    assert star.mass == pytest.approx(1, abs=0.05)
    # A spectroscopic gravity leaves room for a subgiant.
    assert star.radius == pytest.approx(1, abs=0.07 if route == "gravity" else 0.05)
    assert star.teff_adopted == pytest.approx(5772, abs=80)
    assert star.luminosity_adopted == pytest.approx(star.radius**2, abs=0.05)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"parallax": NAN}, "no_parallax"),
        ({"parallax": -3, "ra": NAN}, "poor_parallax"),
        ({"parallax": -3, "parallax_error": NAN}, "poor_parallax"),
        ({"parallax": 0, "parallax_error": 0}, "poor_parallax"),
        ({"parallax_error": 4.01, "dec": NAN}, "poor_parallax"),
        ({"parallax_error": 4.01}, "ok"),
        ({"parallax_error": 3.99}, "ok"),
        ({"parallax_error": 9, "teff_gspphot": 5772, "ra": NAN}, "poor_parallax"),
        ({"parallax_error": 9, "distance": 50}, "ok"),
        ({"phot_g_mean_mag": 20.3, "parallax_error": 1.5}, "spurious_parallax"),
        ({"phot_g_mean_mag": NAN}, "no_magnitude"),
        ({"bp_rp": NAN}, "no_colour"),
        ({"phot_g_mean_mag": NAN, "parallax": NAN, "teff": 5772}, "too_few_inputs"),
        ({"teff": -5772}, "impossible_value"),
        ({"teff": 5772, "teff_error": -1}, "impossible_value"),
        ({"teff": 5772, "teff_lower": 50, "teff_upper": 50}, "impossible_value"),
        ({"luminosity": 0, "parallax": NAN}, "impossible_value"),
        ({"distance": -50}, "impossible_value"),
        ({"dec": 100}, "impossible_value"),
        ({"bp_rp": np.inf}, "impossible_value"),
        ({"phot_g_mean_mag": 99.99}, "impossible_value"),
        ({"parallax": NAN, "distance": 50, "distance_error": 60}, "too_uncertain"),
        ({"logg": 2, "logg_error": 5}, "ok"),
        ({"bp_rp": 12}, "unlike_any_star"),
        ({"av": 17, "parallax": 0.5, "ra": NAN}, "unlike_any_star"),
        ({"teff": 3e6, "luminosity": 1}, "impossible_value"),
        ({"teff": 1000, "luminosity": 1e4}, "unlike_any_star"),
    ],
)
def test_a_row_without_an_answer_says_why(change, status):
    star = one(SOLAR_TWIN, **change)
    assert star.status == status
    assert np.isnan(star.radius) == (status != "ok")


def test_the_readers_status_and_flags_are_kept():
    inputs = {name: np.full(2, value, np.float32) for name, value in SOLAR_TWIN.items()}
    status = np.array([Status.NOT_A_NUMBER, Status.OK], np.int8)
    flags = np.full(2, Flag.ROUNDED_ID, np.int32)
    estimates = load_model().predictor.predict(Stars(2, inputs, status, flags), 0)
    assert estimates.status.tolist() == status.tolist()
    assert np.isnan(estimates.values).all(axis=0).tolist() == [True, False]
    assert (estimates.flags & Flag.ROUNDED_ID).all()
    assert flags.tolist() == [Flag.ROUNDED_ID] * 2


def test_the_users_measurements_outrank_gaias():
    users = {**SOLAR_TWIN, "teff": 5772, "distance": 50, "av": 0.0}
    gaias = {"teff_gspphot": 7000, "ag_gspphot": 1.5}
    assert one(users, **gaias).equals(one(users))
    assert one(users).teff_adopted == 5772
    assert one(users).ag_adopted == 0


def test_a_temperature_is_believed_over_a_colour_that_contradicts_it():
    star = one(SOLAR_TWIN, teff=5772, teff_error=40, bp_rp=1.5, av=0, av_error=0.01)
    assert star.radius == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"av": 0.62, "av_error": 0.093}, {"ebv": 0.2, "ebv_error": 0.03}),
        (
            {"teff": 5772, "teff_error": 100},
            {"teff": 5772, "teff_lower": 5692, "teff_upper": 5892},
        ),
        ({"feh": 0.1, "feh_error": 0.2}, {"feh": 0.1, "feh_upper": 0.3}),
    ],
)
def test_two_ways_to_say_one_thing_agree(first, second):
    a, b = one(SOLAR_TWIN, **first), one(SOLAR_TWIN, **second)
    for name in ("mass", "mass_upper", "radius", "radius_lower"):
        assert a[name] == pytest.approx(b[name], rel=1e-4)


def test_the_parallax_offset_is_subtracted():
    giant = {**SOLAR_TWIN, "phot_g_mean_mag": 12.3, "bp_rp": 1.25, "parallax": 0.5}
    corrected = one(giant, offset=0, parallax=0.55).radius
    assert one(giant, offset=-0.05).radius == pytest.approx(corrected, rel=1e-4)
    assert one(giant, offset=0).radius > 1.05 * corrected


def test_unknown_extinction_follows_latitude_and_widens_the_interval():
    star = {"parallax": 1, "parallax_error": 0.015, "phot_g_mean_mag": 12, "bp_rp": 1.5}
    pole, plane = one(star, ra=192.9, dec=27.1), one(star, ra=305.6, dec=37)
    given = one(star, ra=305.6, dec=37, av=0.9, av_error=0.02)
    assert 0 < pole.ag_adopted < 0.25
    assert plane.ag_adopted > 0.45
    assert width(plane, "mass") > 1.1 * width(given, "mass")
    assert plane["flags"] & Flag.EXTINCTION_ASSUMED
    assert not given["flags"] & Flag.EXTINCTION_ASSUMED
    used = one(star, ra=305.6, dec=37, ag_gspphot=3)
    assert used.ag_adopted > plane.ag_adopted
    assert not used["flags"] & Flag.EXTINCTION_ASSUMED


@pytest.mark.parametrize(
    ("base", "name", "errors", "quantity"),
    [
        (SOLAR_TWIN, "parallax_error", (0.02, 1, 2, 3.9), "radius"),
        (SUN, "teff_error", (10, 60, 120, 300), "radius"),
        (SUN, "luminosity_error", (0.01, 0.1, 0.3, 0.9), "radius"),
        ({**SUN, "feh": 0}, "feh_error", (0.02, 0.2, 0.5), "mass"),
        ({"teff": 5772, "logg": 4.2}, "logg_error", (0.01, 0.1, 0.3), "radius"),
        (
            {**SOLAR_TWIN, "parallax": NAN, "distance": 50},
            "distance_error",
            (0.1, 3, 10, 25),
            "radius",
        ),
        (REDDENED_B_STAR, "av_error", (0.02, 0.3, 1), "mass"),
    ],
)
def test_intervals_widen_as_errors_grow(base, name, errors, quantity):
    widths = [width(one(base, **{name: error}), quantity) for error in errors]
    assert widths == sorted(widths)
    assert widths[-1] > 1.3 * widths[0]


@pytest.mark.parametrize("mass", [0.9, 1.3, 2.0])
def test_a_precise_gravity_weighs_a_giant(mass):
    luminosity = 10**2 * (4750 / 5772) ** 4
    giant = {"teff": 4750, "teff_error": 40, "luminosity": luminosity}
    giant["luminosity_error"] = 0.02 * luminosity
    weighed = one(giant, logg=4.438 + np.log10(mass) - 2, logg_error=0.005)
    assert weighed.mass == pytest.approx(mass, rel=0.05)
    assert width(weighed, "mass") < 0.085
    assert width(one(giant), "mass") > 0.15
    assert one(giant)["flags"] & Flag.MASS_FROM_PRIOR
    assert not weighed["flags"] & Flag.MASS_FROM_PRIOR


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        ({"ruwe": 2.5}, Flag.LIKELY_BINARY),
        ({"parallax_error": NAN}, Flag.ERRORS_ASSUMED),
        ({"teff": 5772}, Flag.ERRORS_ASSUMED),
        ({"phot_g_mean_mag": 19.6, "bp_rp": 3.2}, Flag.UNRELIABLE_COLOUR),
    ],
)
def test_caveats_are_flagged(change, flag):
    assert one(SOLAR_TWIN, **change)["flags"] & flag
    assert not one(SOLAR_TWIN, ruwe=1.0)["flags"] & flag


def test_the_model_asks_only_for_columns_of_the_schema():
    assert INPUT_COLUMNS.keys() >= load_model().predictor.inputs
