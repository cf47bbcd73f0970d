"""Small files laid out as real catalogues are, from ../shared, through to answers."""

import numpy as np
import pandas as pd
import pytest

from stellar_dask.api.estimator import Estimator
from stellar_dask.catalogs.reader import read_table
from stellar_dask.errors import InputError
from stellar_dask.schema import Flag
from tests.support import shared

# The radii of the six invented dwarfs that most of the files describe.
RADII = [1.47, 1.01, 0.91, 0.81, 0.70, 0.45]


def answers(name, constants=None, **columns):
    """The result, with the notes and the inputs that were read in its `attrs`."""
    estimator = Estimator.load(None, None)
    options = estimator.read_options(columns, {}, constants=constants)
    batch = read_table(shared(f"data/cases/{name}"), options)
    found = estimator.table(batch).to_pandas()
    found.attrs = {"notes": " ".join(batch.notes)} | {
        name: values.tolist() for name, values in batch.stars.inputs.items()
    }
    return found


def flagged(found, flag):
    return (found["flags"] & flag.value > 0).tolist()


def width(found):
    return (found.radius_upper - found.radius_lower) / (2 * found.radius)


@pytest.mark.parametrize(
    ("name", "copied", "noted", "is_dr2"),
    [
        ("aas_mrt.txt", "EPIC", "", False),
        ("esa_quantity_units.fits", "source_id", "", False),
        ("exocat_st_lbol.csv", "hip_name", "", False),
        ("gaiadr2_id_members.csv", "GaiaDR2", "DR2", True),
        ("gaiaedr3_short_names.csv", "source_id", "", False),
        ("galah_sfd_ebv.csv", "sobject_id", "whole line of sight", False),
        ("gspspec_join.csv", "source_id", "--column 'teff=teff_gspspec'", False),
        ("gspspec_join.csv", "source_id", "--column 'logg=logg_gspspec'", False),
        ("gspspec_join.csv", "source_id", "--column 'feh=mh_gspspec'", False),
        ("ipac_table.tbl", "kepid", "", False),
        ("koi_cumulative.csv", "kepoi_name", "KOI", False),
        ("logte_own_error.csv", "Name", "", False),
        ("lsdb_dist_arcsec.csv", "source_id", "", False),
        ("match_dist_beside_prefixed_parallax.csv", "name", "'dist' is unused", False),
        ("minus_one_placeholder.csv", "Name", "", False),
        ("sig_errors.txt", "KIC", "", False),
        ("simbad_votable.xml", "MAIN_ID", "", False),
        ("starhorse_hint.csv", "source_id", "StarHorse", False),
        ("teff_zero.csv", "name", "", False),
        ("tic_mast.csv", "GAIA", "lum and logg are derived from models", True),
        ("toi_no_name.csv", "toi", "", False),
        ("two_teff_error_sets.csv", "name", "", False),
        ("vizier_dr2_members.tsv", "Source", "DR2", True),
        ("vizier_paper_teff.csv", "GaiaDR2", "DR2", True),
    ],
)
def test_six_dwarfs(name, copied, noted, is_dr2):
    found = answers(name)
    assert found.status.tolist() == ["ok"] * 6
    np.testing.assert_allclose(found.radius, RADII, rtol=0.2)
    assert found[copied].notna().all()
    assert noted in found.attrs["notes"]
    assert flagged(found, Flag.OLDER_PASSBANDS) == [is_dr2] * 6
    assert not (is_dr2 and "source_id" in found)


@pytest.mark.parametrize(
    ("name", "first_row"),
    [
        ("exocat_st_lbol.csv", {"luminosity": 3.63}),
        ("exofop_toi.csv", {"teff": 6550, "teff_error": 120, "logg": 4.23}),
        ("koi_cumulative.csv", {"teff_lower": 6470, "logg": 4.23, "feh": -0.4}),
        ("sig_errors.txt", {"teff_error": 80, "logg_error": 0.01, "feh_error": 0.06}),
        ("simbad_list.tsv", {"parallax": 12, "phot_g_mean_mag": 7.864, "teff": 6550}),
        ("simbad_votable.xml", {"phot_g_mean_mag": 7.864, "teff": 6550, "dec": 20.2}),
        ("starhorse_hint.csv", {"teff": 6550, "teff_lower": 6460, "distance": 83.333}),
        ("two_teff_error_sets.csv", {"teff_error": 40}),
        ("vizier_paper_teff.csv", {"teff": 6550, "logg": 4.23, "feh": -0.1}),
    ],
)
def test_what_is_read(name, first_row):
    found = answers(name)
    assert len(found) == 6
    read = {column: found.attrs[column][0] for column in first_row}
    assert read == pytest.approx(first_row, rel=1e-4)


def test_a_distance_that_restates_the_parallax_changes_nothing():
    name = "distance_beside_parallax.csv"
    pd.testing.assert_frame_equal(answers(name), answers(name, distance=""))


def test_a_distance_that_the_parallax_cannot_confirm_is_not_precise():
    name = "distance_with_null_parallax.csv"
    for found in (answers(name), answers(name, distance_lower="", distance_upper="")):
        assert width(found).min() > 0.15  # A 5% distance would give under 0.1.


def test_bailer_jones_distances_are_offered_and_bring_their_bounds():
    assert "--column 'distance=r_med_geo'" in answers("bailer_jones.csv").attrs["notes"]
    found = answers("bailer_jones.csv", distance="r_med_geo")
    assert [found.attrs[f"distance_{end}"][0] for end in ("lower", "upper")] == [
        2600,
        4000,
    ]
    precise = answers("bailer_jones.csv", {"distance_error": 80}, distance="r_med_geo")
    assert (width(found) > 1.5 * width(precise)).all()


@pytest.mark.parametrize(
    ("name", "column", "row", "value"),
    [
        ("match_dist_beside_prefixed_parallax.csv", "radius", 0, 1.47),
        ("logte_own_error.csv", "radius", 1, 1.01),
        ("galah_sfd_ebv.csv", "radius", 3, 0.81),
        ("logte_beside_gaia.csv", "teff_adopted", 1, 5370),
    ],
)
def test_the_right_number(name, column, row, value):
    assert answers(name)[column][row] == pytest.approx(value, rel=0.05)


@pytest.mark.parametrize(
    ("name", "routes"),
    [
        ("logte_beside_gaia.csv", "t t t t t t"),
        ("minus_one_placeholder.csv", "t t g g g t"),
        ("teff_zero.csv", "t p t p t t"),
    ],
)
def test_routes(name, routes):
    assert [route[0] for route in answers(name).route] == routes.split()


def test_another_temperatures_errors_are_not_taken():
    assert "teff_lower" not in answers("two_teff_error_sets.csv").attrs


def test_given_errors_are_not_assumed():
    assert not any(flagged(answers("sig_errors.txt"), Flag.ERRORS_ASSUMED))


def test_exofops_useless_gravities_give_no_answer():
    statuses = answers("exofop_toi.csv").status.tolist()
    assert statuses == ["ok"] * 3 + ["too_uncertain"] * 2 + ["ok"]


def test_red_supergiants_in_the_large_magellanic_cloud():
    assert answers("lmc_red_supergiants.csv").star_type.tolist() == ["supergiant"] * 6


def test_colfits():
    with pytest.raises(InputError, match="colfits"):
        answers("topcat_colfits.fits")
