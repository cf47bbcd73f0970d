"""Proper motions, 2MASS and the other inputs that only refine an answer."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Column, Table

from stellar_dask.catalogs.tables import batch_from_table
from stellar_dask.errors import InputError
from stellar_dask.schema import Status
from tests.catalogs.samples import options, read_text, uses

GAIA = "parallax,phot_g_mean_mag,bp_rp"
STAR = {"parallax": [10.0] * 3, "phot_g_mean_mag": 9.7, "bp_rp": 0.82}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("pmRA,e_pmRA,pmDE,e_pmDE", "pmra pmra_error pmdec pmdec_error"),
        ("PM RA (mas/yr),PM RA err (mas/yr),pm_dec", "pmra pmra_error pmdec"),
        ("gaia_pmra,gaia_pmra_error,ucac_pmdec", "pmra pmra_error -"),
        (
            "E(BP/RP),E(BP-RP),PSS",
            "phot_bp_rp_excess_factor - classprob_dsc_combmod_star",
        ),
        ("Jmag,e_Jmag,Hmag,Kmag,e_Kmag", "j_m j_msigcom h_m ks_m ks_msigcom"),
        ("k_m,k_msigcom,k_m_stdap", "ks_m ks_msigcom -"),
        ("tmass_j_m,tmass_j_msigcom,Ks_2MASS", "j_m j_msigcom ks_m"),
        ("j_m_2,j_msigcom_2,abs_h_m", "j_m j_msigcom -"),
        ("j_m_2mass,j_msig_2mass", "j_m j_msigcom"),
        ("J_2MASS,Jerr_2MASS,J_MKO,Jerr_MKO", "j_m j_msigcom - -"),
        ("2MASS,J,J_ERR,J_K,H,K", "- j_m j_msigcom - h_m ks_m"),
        ("J,H,K,km", "- - - -"),
        ("JMAG,KMAG,M_K,Ks_0", "- - - -"),
        ("Hmag", "-"),
        ("Zmag,Ymag,Jmag,Hmag,Kmag", "- - - - -"),
        ("ukidss_id,Jmag,Kmag,j_m", "- - - j_m"),
    ],
)
def test_spellings(header, expected):
    pairs = zip(expected.split(), header.split(","), strict=True)
    found = uses(f"{GAIA},{header}")
    assert found == uses(GAIA) | {name: theirs for name, theirs in pairs if name != "-"}


def test_the_proper_motion_is_that_of_the_parallax():
    header = "PMRA,GAIAEDR3_PMRA,GAIAEDR3_PARALLAX,GAIAEDR3_PHOT_G_MEAN_MAG,TEFF"
    assert uses(header)["pmra"] == "GAIAEDR3_PMRA"


def test_proper_motions_in_arcseconds(tmp_path):
    text = f"{GAIA},pmRA (arcsec/yr),e_pmRA,pmDE\n10,9.7,0.8,0.25,0.001,-99.5\n"
    result = read_text(tmp_path, text)
    assert [result[name] for name in ("pmra", "pmra_error", "pmdec")] == [
        [250],
        [1],
        [-99.5],
    ]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"pmra": [5.0] * 3 * u.km / u.s}, "cannot be converted"),
        ({"pmRA": 5, "PM_RA": 6}, "could each be"),
        ({"pmra": ["fast"] * 3}, "holds text"),
        ({"pmra": np.ones((3, 2))}, "not one number"),
        ({"pmra": 0.05, "pmdec": -0.03}, "pmra=arcsec/yr"),
        ({"Kmag": 3.3}, "too far from G"),
        ({"Hmag": 14.5, "e_Hmag": 0.02}, "too far from G"),
        ({"Kmag": Column([8.3] * 3, description="UKIDSS K")}, "another survey"),
        ({"Jmag": Column([8.6] * 3, description="Absolute J")}, "no apparent"),
    ],
)
def test_a_bad_column_is_left_out_with_a_note(columns, cause):
    batch = batch_from_table(STAR | columns, options())
    assert batch.stars.inputs.keys() == STAR.keys()
    assert batch.stars.status is None
    assert cause in " ".join(batch.notes)


def test_a_column_that_the_user_names_must_be_readable():
    with pytest.raises(InputError, match="holds text"):
        batch_from_table(STAR | {"mu": ["fast"] * 3}, options(columns={"pmra": "mu"}))


def test_a_bad_cell_is_missing(tmp_path):
    cells = ["5,8.3,0.9", "oops,>8,high", "inf,0,7", "1e7,99.999,-0.5"]
    text = f"{GAIA},pmra,Kmag,PSS\n" + "".join(f"10,9.7,0.8,{c}\n" for c in cells)
    result = read_text(tmp_path, text)
    assert result.status == [Status.OK] * 4
    for name in ("pmra", "ks_m", "classprob_dsc_combmod_star"):
        assert [value is None for value in result[name]] == [False, True, True, True]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("e_Kmag", ["0.02", "", "9.999"]),
        ("Qflg", ["UAA", "AAU", "AAX"]),
        ("TWOMflag", ["AAA-222-111", "AAU-220-110", "UUU-000-000"]),
    ],
)
def test_an_upper_limit_is_missing(tmp_path, column, cells):
    text = f"{GAIA},Kmag,{column}\n" + "".join(f"10,9.7,0.8,8.25,{c}\n" for c in cells)
    assert read_text(tmp_path, text)["ks_m"] == [8.25, None, None]


def test_wises_quality_letters_are_not_2masss():
    table = Table({"teff": [5772], "logg": [4.4], "k_m": [8.25], "ph_qual": ["AAUU"]})
    assert batch_from_table(table, options()).stars.inputs["ks_m"].tolist() == [8.25]
