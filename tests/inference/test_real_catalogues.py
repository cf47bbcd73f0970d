"""The shipped model on real Gaia rows, and on rows of any numbers at all."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.inference.model import load_model
from stellar_dask.schema import Flag, StarType
from stellar_dask.training.simulation.physics import physical_type
from tests.inference.stars import (
    SOLAR_TWIN,
    assert_sound,
    estimate,
    gaia_file,
    gaia_fits,
)
from tests.support import assert_same_answers, shared

FILES = ("near_100pc_50k.csv", "far_50k.csv", "random20k_gspphot_radius.csv")


@pytest.fixture(scope="module")
def near():
    table = gaia_file(FILES[0])
    return table, estimate(table)


@pytest.fixture(scope="module")
def mixed():
    """Real rows, a random part of which carry each of the user's measurements."""
    table = pd.concat([gaia_file(name)[:4000] for name in FILES], ignore_index=True)
    found = estimate(table)
    rng = np.random.default_rng(0)
    measurements = {
        "teff": table["teff_gspphot"].fillna(found["teff_adopted"].astype(float)),
        "luminosity": found["luminosity_adopted"],
        "logg": table["logg_gspphot"],
        "feh": table["mh_gspphot"],
        "av": found["ag_adopted"],
        "distance": 1000 / table["parallax"],
    }
    for name, values in measurements.items():
        table[name] = values.where(rng.random(len(table)) < 0.3)
    return table


@pytest.mark.parametrize("name", FILES)
def test_every_null_has_a_reason_and_every_number_is_sound(name):
    assert_sound(estimate(gaia_file(name)))


def test_most_nearby_stars_are_answered(near):
    assert (near[1]["status"] == "ok").mean() > 0.85


def test_nearly_every_random_gaia_row_is_answered():
    table = gaia_fits("stil_gdr3_sm.fits").dropna(subset=["parallax", "bp_rp"])
    result = estimate(table)
    assert_sound(result)
    assert result["status"].isin(["ok", "extragalactic"]).mean() >= 0.93
    assert (result["status"] == "ok").mean() >= 0.88
    is_poor = table["parallax"] < 5 * table["parallax_error"]
    is_flagged = result["flags"] & Flag.DISTANCE_FROM_PRIOR.value > 0
    assert (is_flagged == is_poor)[result["status"] == "ok"].all()


def test_cool_white_dwarfs_weigh_what_warm_ones_do(near):
    cool = near[1].query("star_type == 'white_dwarf' and teff_adopted < 4500")
    assert len(cool) > 20
    assert 0.55 <= cool["mass"].median() <= 0.7


def test_the_turn_off_of_ngc_188_is_old():
    stars = pd.read_csv(shared("data/catalogs/ngc188_all_columns.csv"))
    stars = stars.filter(load_model().predictor.inputs)
    stars = stars.query("14.6 < phot_g_mean_mag < 15.3 and 0.8 < bp_rp < 0.95")
    known = {"av": 0.26, "av_error": 0.03, "feh": 0.1, "feh_error": 0.05}
    assert len(stars) > 50
    assert 5 < estimate(stars.assign(**known))["age"].median() < 8


def test_spurious_parallaxes_get_no_type(near):
    table, result = near
    assert result["star_type"][table["parallax_over_error"] < 10].notna().mean() < 0.01
    is_blob = (table["parallax_over_error"] < 20) & (table["phot_g_mean_mag"] > 19)
    assert (
        result["star_type"][is_blob].isin(["white_dwarf", "brown_dwarf"]).mean() < 0.02
    )


@pytest.mark.parametrize("name", FILES)
def test_types_agree_with_the_mass_and_radius_beside_them(name):
    stars = estimate(gaia_file(name)).query("status == 'ok'")
    codes = physical_type(
        *np.log10(stars[["mass", "radius", "teff_adopted"]]).to_numpy().T
    )
    implied = np.array([kind.word for kind in StarType])[codes]
    assert (implied == stars["star_type"].astype(str)).mean() > 0.97
    by_type = stars.groupby("star_type", observed=False)
    assert not by_type["radius"].max()["white_dwarf"] > 0.05
    assert not by_type["mass"].max()["brown_dwarf"] > 0.085
    assert not by_type["mass"].max()["red_dwarf"] > 0.7
    assert by_type["radius"].min()["giant"] > 1  # The blue horizontal branch.


def test_a_rows_answer_does_not_depend_on_the_other_rows(mixed):
    whole = estimate(mixed)
    assert_sound(whole)
    assert whole["route"].nunique() == 4
    assert_same_answers(
        estimate(mixed.sample(frac=1, random_state=0)).sort_index(), whole
    )
    pieces = [
        estimate(mixed[start : start + 997]) for start in range(0, len(mixed), 997)
    ]
    assert_same_answers(pd.concat(pieces), whole)
    # Alone, and with no column for what it lacks.
    alone = [estimate(mixed.loc[[row]].dropna(axis=1)) for row in mixed.index[::80]]
    assert_same_answers(pd.concat(alone), whole[::80])


def test_long_runs_of_answerable_rows_match_short_ones():
    table = gaia_file(FILES[2]).dropna()
    assert_same_answers(estimate(table)[::3], estimate(table[::3]))


def test_no_rows():
    assert estimate(pd.DataFrame({"teff": [], "luminosity": []})).empty


NUMBERS = st.one_of(
    st.floats(width=32), st.floats(-3, 25, width=32), st.floats(0, 2**17, width=32)
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(
        [SOLAR_TWIN, {"teff": 4800, "luminosity": 40}, {"teff": 6000, "logg": 4}]
    ),
    st.lists(
        st.dictionaries(
            st.sampled_from(sorted(load_model().predictor.inputs)), NUMBERS, max_size=4
        ),
        min_size=1,
        max_size=8,
    ),
)
def test_any_numbers_give_a_sound_answer_or_a_reason(base, changes):
    assert_sound(estimate([{**base, **change} for change in changes]))


def test_random_rows_give_no_absurd_star():
    rng = np.random.default_rng(0)
    size = 100_000
    table = pd.DataFrame(
        {
            "teff": 10 ** rng.uniform(1, 6.5, size),
            "luminosity": 10 ** rng.uniform(-12, 12, size),
            "logg": rng.uniform(-2, 10, size),
            "feh": rng.uniform(-5, 2, size),
            "phot_g_mean_mag": rng.uniform(-30, 35, size),
            "bp_rp": rng.uniform(-2, 9, size),
            "distance": 10 ** rng.uniform(-2, 7, size),
            "av": rng.uniform(0, 13, size),
        }
    )
    result = estimate(table.mask(rng.random(table.shape) < 0.35))
    assert_sound(result)
    assert (result["status"] == "ok").mean() < 0.1
    assert result["mass"].dropna().between(0.002, 200).all()
    assert result["radius"].dropna().between(0.001, 4000).all()
