"""The same stars in other units, and columns that cannot be what they are named."""

import astropy.units as u
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.catalogs.columns.units import conversion, parse_unit
from stellar_dask.catalogs.tables import batch_from_table
from stellar_dask.errors import InputError
from stellar_dask.schema import Status
from tests.catalogs.samples import (
    assert_same_inputs,
    options,
    read,
    read_text,
    simulated_stars,
    write,
)

STANDARD = {
    "teff": [3200, 5772, 24000] * u.K,
    "luminosity": [0.002, 1, 4e5] * u.solLum,
    "logg": u.Dex([5.0, 4.44, 1.5], "dex(cm / s2)"),
    "parallax": [700, 10, 0.5] * u.mas,
    "distance": [1.6, 110, 2200] * u.pc,
    "ra": [10, 100, 350] * u.deg,
}
OTHER_UNITS = {
    "teff": ["kK", "dex(K)"],
    "luminosity": ["W", "erg / s", "dex(solLum)", "dex(erg / s)", "1e26 W"],
    "logg": ["m / s2", "cm / s2", "dex(m / s2)"],
    "parallax": ["arcsec", "uas", "deg"],
    "distance": ["kpc", "lyr", "cm", "dex(pc)"],
    "ra": ["rad", "hourangle"],
}


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.fixed_dictionaries({k: st.sampled_from(v) for k, v in OTHER_UNITS.items()}))
def test_other_units_give_the_same_numbers(units):
    expected = {name: values.value for name, values in STANDARD.items()}
    converted = {name: STANDARD[name].to(unit) for name, unit in units.items()}
    assert_same_inputs(
        batch_from_table(converted, options()).stars.inputs, expected, 1e-6
    )
    bare = {name: values.value for name, values in converted.items()}
    stars = batch_from_table(bare, options(units=units)).stars
    assert_same_inputs(stars.inputs, expected, 1e-6)


@pytest.mark.parametrize(
    "name",
    ["astropy.parquet", "spaces.ecsv", "table.fits", "binary2.vot", "archive.json"],
)
def test_units_come_from_each_formats_metadata(tmp_path, name):
    stars = simulated_stars(20)
    expected = read(write(stars, tmp_path, "arrow.csv")).inputs
    for column in ("parallax", "parallax_error"):
        stars[column].convert_unit_to(u.arcsec)
    assert_same_inputs(read(write(stars, tmp_path, name)).inputs, expected, 1e-6)


@pytest.mark.parametrize(
    ("unit", "target", "value", "expected"),
    [
        ("log(cm.s**-2)", "dex(cm / s2)", 4.4, 4.4),
        ("[cm/s2]", "dex(cm / s2)", 4.4, 4.4),
        ("log(m.s**-2)", "dex(cm / s2)", 2.4, 4.4),
        ("m/s^2", "dex(cm / s2)", 100, 4),
        ("'dex'", "dex", -1, -1),
        ("[Sun]", "dex", -1, -1),
        ("[Lsun]", "solLum", 2, 100),
        ("log10(Solar)", "solLum", 2, 100),
        ("dex", "solLum", 2, 100),
        ("10+3K", "K", 5, 5000),
        ("µas", "mas", 5000, 5),
        ("mmag", "mag", 500, 0.5),
    ],
)
def test_odd_unit_strings(unit, target, value, expected):
    assert conversion(unit, target)(np.array([value], float)) == pytest.approx(expected)


def test_gaias_strings_parse():
    assert parse_unit("log(cm.s**-2)") == u.dex(u.cm / u.s**2)
    assert parse_unit("'electron'.s**-1") == u.electron / u.s
    assert parse_unit("furlongs a fortnight") is None


def test_errors_follow_their_values_unit(tmp_path):
    text = "teff,logL,e_logL,plx,e_plx\n5000,2,1,0.5,0.001\n"
    result = read_text(tmp_path, text, units={"PLX": "arcsec"})
    assert (result["luminosity_lower"], result["luminosity_upper"]) == ([10], [1000])
    assert (result["parallax"], result["parallax_error"]) == ([500], [1])
    result = read_text(tmp_path, "teff,L,e_L (dex)\n5000,100,1\n")
    assert (result["luminosity_lower"], result["luminosity_upper"]) == ([10], [1000])


def test_a_logarithms_name_outranks_a_plain_unit(tmp_path):
    text = "teff,logL (Lsun),logg (cm/s2),e_logg (cm/s2)\n5000,2,4.5,0.25\n"
    result = read_text(tmp_path, text)
    assert (result["luminosity"], result["logg"]) == ([100], [4.5])
    assert (result["logg_lower"], result["logg_upper"]) == ([4.25], [4.75])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("luminosity (deg)", "cannot be converted to solLum"),
        ("luminosity (mag)", "cannot be converted to solLum"),
        ("distance (K)", "cannot be converted to pc"),
        ("parallax (wide)", "not a unit"),
    ],
)
def test_a_unit_of_the_wrong_kind(tmp_path, column, message):
    with pytest.raises(InputError, match=f"{message}.*--unit"):
        read_text(tmp_path, f"teff,logg,{column}\n5000,4,1\n")


def test_a_unit_for_no_column():
    with pytest.raises(InputError, match="no input has a column named 'tef'"):
        batch_from_table({"teff": 5000, "logg": 4}, options(units={"tef": "K"}))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"teff": [3.76]}, r"logarithms.*teff=dex\(K\)"),
        ({"teff": [5.8, 3.2, 9.6]}, "kK"),
        ({"luminosity": [-1.2, 0.3, -0.4]}, "logarithms"),
        (
            {"L": [1.7, 2.1, 1.4], "parallax": 1, "Gmag": [10.5, 9.6, 11.3]},
            "logarithms, as G",
        ),
        ({"luminosity": [3.8e26]}, "luminosity=W"),
        ({"luminosity": [3.8e33]}, "luminosity=erg/s"),
        ({"logg": [27400, 100, 3000]}, "not their logarithms"),
        ({"distance": [0.1, 0.5, 0.02]}, "kpc"),
        ({"distance": [2, 4, 5], "parallax": [0.5, 0.25, 0.2]}, "kpc"),
        (
            {"parallax": [0.1, 0.2, 0.1], "parallax_error": [2e-5] * 3},
            "parallax=arcsec",
        ),
        ({"distance": np.linspace(1, 9, 30), "parallax": 2}, "angles"),
        ({"teff_upper": [50, 60, 70]}, "offsets"),
        ({"distance": np.geomspace(0.3, 4, 20)}, "distance=kpc"),
        ({"distance": np.linspace(1.5, 6, 500)}, "distance=kpc"),
        ({"parallax": np.linspace(-100, 900, 200)}, "parallax=uas"),
    ],
)
def test_a_column_that_cannot_be_what_it_is_named(columns, cause):
    with pytest.raises(InputError, match=cause):
        batch_from_table({"teff": 5000, "logg": 4} | columns, options())


def test_parallaxes_in_arcseconds_with_no_errors():
    table = {"parallax": [0.1, 0.02, 0.005], "phot_g_mean_mag": 9, "bp_rp": 1}
    with pytest.raises(InputError, match="parallax=arcsec"):
        batch_from_table(table, options())


@pytest.mark.parametrize(
    "parallaxes",
    [
        [768.1, 750.8, 750.8, 547.0, 501.6, 415.2, 392.8, 379.2, 374.5, 367.7],
        np.random.default_rng(0).normal(547, 5, 10_000),
        1000 / (10 * np.random.default_rng(0).random(500) ** (1 / 3)).clip(1.3),
    ],
    ids=["the nearest stars", "draws of one star", "all within 10 pc"],
)
def test_the_suns_real_neighbours_are_not_taken_for_a_wrong_unit(parallaxes):
    for near in ({"parallax": parallaxes}, {"distance": 1000 / np.array(parallaxes)}):
        stars = batch_from_table({"teff": 5000, "logg": 4} | near, options()).stars
        assert (stars.rows, stars.status) == (len(parallaxes), None)


@pytest.mark.parametrize(
    "near", [{"distance": [0.8, 1.3, 4.85e-6]}, {"parallax": [1250, 768, 2.06e8]}]
)
def test_no_star_lies_between_the_sun_and_proxima(near):
    stars = batch_from_table({"teff": 5000, "logg": 4} | near, options()).stars
    assert stars.status.tolist() == [Status.IMPOSSIBLE_VALUE, Status.OK, Status.OK]


def test_a_distance_may_replace_a_poor_parallax():
    table = {"teff": 5000, "logg": 4, "parallax": [0.01] * 30, "distance": 100}
    assert batch_from_table(table, options()).stars.rows == 30


def test_a_unit_from_the_user_is_believed():
    table = {"teff": 5000, "logg": 4, "distance": [0.5, 0.25, 1]}
    stars = batch_from_table(table, options(units={"distance": "pc"})).stars
    assert stars.inputs["distance"].tolist() == [0.5, 0.25, 1]


def test_a_few_impossible_values_are_left_to_the_model():
    table = {"teff": [5772, 3.76, -5, 0], "luminosity": [1, -1, -2, 0]}
    assert batch_from_table(table, options()).stars.rows == 4
