"""The headers of real catalogues, and columns that only look like inputs."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Column
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.catalogs.tables import batch_from_table
from stellar_dask.errors import InputError
from stellar_dask.schema import Status
from tests.catalogs.samples import assert_same_inputs, options, read_text, uses

GAIA = "parallax,phot_g_mean_mag,bp_rp"
# Each column, and after an equals sign what it must be taken for.
HEADERS = {
    "ExoFOP": "TIC ID,Planet Equil Temp (K),Stellar Eff Temp (K)=teff,"
    "Stellar Eff Temp (K) err=teff_error,Stellar log(g) (cm/s^2)=logg,"
    "Stellar Distance (pc)=distance,Stellar Distance (pc) err=distance_error",
    "SWEET-Cat": "Name,RA=ra,DEC=dec,Teff=teff,eTeff=teff_error,Logg=logg,"
    "eLogg=logg_error,[Fe/H]=feh,e[Fe/H]=feh_error,gaia_dr2,gaia_dr3=source_id,"
    "Plx=parallax,ePlx=parallax_error,Gmag=phot_g_mean_mag,eGmag,Logg_gaia,eLogg_gaia,"
    "Distance=distance,RA_EU,DEC_EU,Distance_b,eDistance_b",
    "GALAH DR3": "sobject_id,dr2_source_id,dr3_source_id=source_id,teff=teff,irfm_teff,"
    "e_teff=teff_error,logg=logg,ebv,ks_m=ks_m,ks_msigcom=ks_msigcom,ra_dr2=ra,"
    "parallax_dr2=parallax,parallax_error_dr2=parallax_error,pmra_dr2=pmra,r_est_dr2,"
    "phot_g_mean_mag_dr2=phot_g_mean_mag,bp_rp_dr2=bp_rp",
    "GALAH DR4": "sobject_id,gaiadr3_source_id=source_id,teff=teff,fe_h=feh,ebv,r_med,"
    "e_fe_h=feh_error,lbol=luminosity,parallax=parallax,red_teff",
    "APOGEE DR19": "sdss_id,gaia_dr2_source_id,gaia_dr3_source_id=source_id,l,b,"
    "plx=parallax,e_plx=parallax_error,pmde=pmdec,e_pmde=pmdec_error,ebv,e_ebv,"
    "g_mag=phot_g_mean_mag,j_mag=j_m,e_j_mag=j_msigcom,h_mag=h_m,k_mag=ks_m,zgr_teff,"
    "zgr_e_teff,teff=teff,e_teff=teff_error,m_h_atm=feh,e_m_h_atm=feh_error,raw_teff",
    "DESI": "TARGETID,EBV,TEFF=teff,LOGG=logg,FLUX_G",
    "the TIC in VizieR": "TIC,GAIA,Tmag,gmag,rmag,Gmag=phot_g_mean_mag,Plx=parallax,"
    "Teff=teff,s_Teff=teff_error,Dist,E(B-V)=ebv,s_E(B-V)=ebv_error",
    "SIMBAD": "main_id,plx_value=parallax,plx_err=parallax_error,G=phot_g_mean_mag,g,"
    "mesfe_h.teff=teff,mesfe_h.log_g=logg,mesfe_h.fe_h=feh",
    "a CDS crossmatch": "angDist,ra=ra,dec=dec,DR3Name,RAdeg,Source=source_id,"
    "Plx=parallax,Gmag=phot_g_mean_mag,BP-RP=bp_rp,Teff=teff_gspphot,Dist",
    "a TOPCAT join": "ra_1,dec_1,ra_2=ra,dec_2=dec,Separation,Plx_2=parallax,"
    "e_Plx_2=parallax_error,Gmag_2=phot_g_mean_mag,BP-RP_2=bp_rp",
    "a pandas merge": "ra_x=ra,dec_x=dec,teff=teff,logg=logg,ra_y,dec_y",
    "absolute magnitudes": "teff=teff,logg=logg,M_J,M_H,M_K",
    "an elevation": "teff=teff,lum=luminosity,az,el,e_l,AV=av,AVE",
    "a logarithm": "logT=teff,logL=luminosity,Le",
    "another's errors": "teff_kic,teff_err1,teff_err2,Teff=teff,L=luminosity,"
    "eL=luminosity_error",
}


@pytest.mark.parametrize("catalogue", HEADERS)
def test_headers(catalogue):
    pairs = [column.partition("=")[::2] for column in HEADERS[catalogue].split(",")]
    found = uses(",".join(theirs for theirs, _ in pairs))
    copies = {name: theirs for name, theirs in found.items() if "|" not in theirs}
    assert copies == {name: theirs for theirs, name in pairs if name}
    assert not any("teff_err1" in theirs for theirs in found.values())


@pytest.mark.parametrize(
    ("header", "chosen", "errors"),
    [
        ("teff,teff_lower,teff_upper,teff_error,T", "T", []),
        (
            "TEFF_APOGEE,TEFF_ERR_APOGEE,TEFF_ERR_GALAH",
            "TEFF_APOGEE",
            ["TEFF_ERR_APOGEE"],
        ),
        ("teff,e_teff,zgr_teff,zgr_e_teff", "zgr_teff", ["zgr_e_teff"]),
        ("T_med,T_lo,T_hi", "T_med", ["T_lo", "T_hi"]),
    ],
)
def test_a_chosen_column_brings_only_its_own_errors(header, chosen, errors):
    found = uses(f"{header},logg", columns={"teff": chosen})
    assert list(found.values()) == [chosen, *errors, "logg"]


def test_dust_that_is_described_as_the_whole_sight_lines():
    table = {"teff": [5772], "logg": 4.4, "E(B-V)": Column([0.5])}
    table["E(B-V)"].description = "Reddening from Schlegel et al. (1998)"
    batch = batch_from_table(table, options())
    assert "ebv" not in batch.stars.inputs
    assert "whole line of sight" in batch.notes[0]
    chosen = batch_from_table(table, options(columns={"ebv": "E(B-V)"}))
    assert (chosen.stars.inputs["ebv"].tolist(), chosen.notes) == ([0.5], ())


def test_claiming_viziers_teff_claims_its_gravity_too():
    found = uses("RA_ICRS,Plx,Gmag,Teff,logg,[Fe/H]", columns={"teff": "Teff"})
    assert {"teff", "logg", "feh"} <= found.keys()


def test_a_refusal_shows_the_likely_columns_and_no_impossible_one():
    unlikely = ["Planet Eq Temp (K)", "pl_eqt", "host_teff_err", "host_teff_16", "Tmag"]
    unlikely += ["lum_class", "angDist", "plx_flag", "rmag", "gmag"]
    header = [*(f"flux{at}" for at in range(40)), *unlikely, "host_teff", "host_logg"]
    with pytest.raises(InputError) as refusal:
        uses(",".join(header))
    *top, advice = str(refusal.value).splitlines()
    assert advice.endswith("--column 'teff=host_teff'; --column 'logg=host_logg'.")
    assert advice.count("--column '") == 2
    assert any(line.startswith("Its columns: host_teff, host_logg") for line in top)


PARALLAXES = np.array([12.0, 20, 3.1, 0.9, 45, 7.5])
STARS = {
    "parallax": PARALLAXES,
    "parallax_error": 0.03,
    "phot_g_mean_mag": 9.0,
    "bp_rp": 0.8,
}


@pytest.mark.parametrize(
    ("distances", "cause"),
    [
        (1 / PARALLAXES, "distance=kpc"),
        (3261.6 / PARALLAXES, "distance=lyr"),
        (10 - 5 * np.log10(PARALLAXES), "moduli"),
        ([1.2, 2.5, 3.1, 1.8, 4.4, 2.2], "angles"),
    ],
)
def test_distances_that_the_parallaxes_contradict(distances, cause):
    with pytest.raises(InputError, match=cause):
        batch_from_table(STARS | {"distance": distances}, options())


@pytest.mark.parametrize(
    ("columns", "is_used"),
    [
        ({"distance": (1000 / PARALLAXES).round(1)}, False),
        ({"distance": 1000 / (PARALLAXES + 0.029)}, False),
        ({"distance": 1000 / PARALLAXES, "e_distance": 30 / PARALLAXES**2}, False),
        ({"distance": 1000 / PARALLAXES, "e_distance": 1 / PARALLAXES**2}, True),
        ({"distance": 1100 / PARALLAXES}, True),
        ({"distance": 49_600, "distance_error": 500}, True),
    ],
)
def test_a_distance_that_only_restates_the_parallax_is_unused(columns, is_used):
    batch = batch_from_table(STARS | columns, options())
    assert np.isfinite(batch.stars.inputs["distance"]).tolist() == [is_used] * 6
    assert bool(batch.notes) != is_used


def test_a_restating_distance_still_serves_a_row_with_no_parallax(tmp_path):
    rows = ["10,9,1,100", "-2,9,1,-500", ",9,1,250", "0,9,1,inf"]
    result = read_text(tmp_path, "\n".join([f"{GAIA},distance", *rows]))
    assert result["distance"] == [None, None, 250, None]
    assert result.status == [Status.OK] * 4


def test_placeholders_of_zero_and_minus_one(tmp_path):
    header = "logTeff,Plx,ePlx,Gmag,BPmag,RPmag,[Fe/H]"
    rows = ["4,-1,-1,-1,-1,-1,-1", "0,0,0,0,0,9,0", "4,0,0.5,9,10,9,0"]
    result = read_text(tmp_path, "\n".join([header, *rows]))
    assert result["teff"] == [10_000, None, 10_000]
    assert result["parallax"] == [None, None, 0]
    assert result["phot_g_mean_mag"] == [None, None, 9]
    assert result["bp_rp"] == [None, None, 1]
    assert result["feh"] == [-1, 0, 0]


def test_a_note_names_the_column_with_an_impossible_value(tmp_path):
    [note] = read_text(tmp_path, "Teff,Logg\n5772,4.4\n5000,44\n").layout.notes
    assert "'Logg' gives an impossible logg, such as 44 in data row 2" in note


SKY = pd.DataFrame(
    STARS
    | {"ra": 150.1, "dec": 20.2, "pmra": 31.0, "pmdec": -40.0, "ruwe": 1.1}
    | {"j_m": 7.9, "j_msigcom": 0.02}
)
OWN = pd.DataFrame({"Teff": [5772.0] * 6, "e_Teff": 50, "logL": 0.1, "[Fe/H]": -0.2})
TEMPTING = [
    *(
        "el",
        "le",
        "l",
        "b",
        "az",
        "ave",
        "d",
        "r",
        "e",
        "dist",
        "_dist_arcsec",
        "angDist",
    ),
    *(
        "distance (arcsec)",
        "Planet Eq Temp (K)",
        "teff_kic",
        "temp_ccd",
        "e_B-V",
        "gmag",
    ),
    *(
        "GMAG",
        "JMAG",
        "H",
        "K",
        "J_K",
        "Hmag",
        "km",
        "hip_parallax",
        "E(BP-RP)",
        "SFD_EBV",
    ),
    *("abs_phot_g_mean_mag", "ra_ztf", "pm", "lum_class", "logg_flag", "teff_gaia"),
    *("Te", "T", "sigma", "err", "parallax_zero_point", "ucac_pmra"),
]
AFFIXES = ["{}", "gaia_{}", "{}_gaia_dr3", "GAIAEDR3_{}", "{}_2", "t1.{}", "{}_x"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    extras=st.lists(st.sampled_from(TEMPTING), unique=True, max_size=8),
    affix=st.sampled_from(AFFIXES),
    is_own_affixed=st.booleans(),
    order=st.randoms(use_true_random=False),
)
def test_no_answer_changes_in_silence(extras, affix, is_own_affixed, order):
    expected = batch_from_table(SKY.join(OWN), options())
    assert expected.notes == ()
    own = OWN.rename(columns=affix.format) if is_own_affixed else OWN
    table = SKY.rename(columns=affix.format).join(own)
    table = table.assign(**{name: np.linspace(1.2, 4.4, 6) for name in extras})
    found = batch_from_table(table[order.sample([*table], table.shape[1])], options())
    # Behind an affix, the user's own values may be any catalogue's: a note offers them.
    offered = {"Teff": "teff", "logL": "luminosity", "[Fe/H]": "feh"}
    inputs = dict(expected.stars.inputs)
    for column, name in offered.items() if is_own_affixed and affix != "{}" else ():
        if name not in found.stars.inputs:
            assert f"{name}={affix.format(column)}" in " ".join(found.notes)
            inputs = {k: v for k, v in inputs.items() if not k.startswith(name)}
    assert_same_inputs(found.stars.inputs, inputs)
    assert found.stars.status is found.stars.flags is None
