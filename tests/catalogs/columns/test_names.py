"""Which column is taken for what."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inputs import INPUT_COLUMNS
from tests.catalogs.samples import read_text, uses

GAIA = "parallax,phot_g_mean_mag,bp_rp"


def test_every_standard_name_is_itself():
    assert uses(",".join(INPUT_COLUMNS)) == {name: name for name in INPUT_COLUMNS}


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    names=st.permutations(list(INPUT_COLUMNS)),
    case=st.sampled_from([str.upper, str.title, str.lower]),
    joint=st.sampled_from(["_", " ", "-", ""]),
    padding=st.sampled_from(["", " "]),
)
def test_case_punctuation_and_order_do_not_matter(names, case, joint, padding):
    spelled = {name: case(name).replace("_", joint) + padding for name in names}
    assert uses(",".join(spelled.values())) == spelled


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Teff,e_Teff,log g,[Fe/H],e_[Fe/H]", "teff teff_error logg feh feh_error"),
        ("T_eff,log(L/Lsun),[M/H]", "teff luminosity feh"),
        ("Temperature,L,Meta,R", "teff luminosity feh -"),
        (
            "TEFF,TEFF_ERR,LOGG,FE_H,M_H,M_H_ERR,SFD_EBV",
            "teff teff_error logg feh - - -",
        ),
        (
            "plx,e_plx,Gmag,BP-RP,E(B-V),gmag",
            "parallax parallax_error phot_g_mean_mag bp_rp ebv -",
        ),
        ("G,bp_rp,dist_kpc,A_V", "phot_g_mean_mag bp_rp distance av"),
        ("teff,logg,b_teff,B_teff", "teff logg teff_lower teff_upper"),
        (f"{GAIA},l,b,dist,e_bp_rp", "parallax phot_g_mean_mag bp_rp - - - -"),
        (f"{GAIA},L,B".upper(), "parallax phot_g_mean_mag bp_rp - -"),
        (
            f"{GAIA},hip_parallax,abs_phot_g_mean_mag",
            "parallax phot_g_mean_mag bp_rp - -",
        ),
        (
            "Source,Plx,Gmag,Teff,logg,[Fe/H],Dist,B_Teff,b_Teff",
            "source_id parallax phot_g_mean_mag teff_gspphot logg_gspphot mh_gspphot "
            "- teff_gspphot_upper teff_gspphot_lower",
        ),
        (
            "Source,Plx,Gmag,Teff,teff",
            "source_id parallax phot_g_mean_mag teff_gspphot teff",
        ),
        ("GaiaDR3,RA_ICRS,RAJ2000,Teff,logg", "source_id ra - teff logg"),
        (
            "Source,Plx,Gmag,BP-RP,Teff,Rad,Lum",
            "source_id parallax phot_g_mean_mag bp_rp - - -",
        ),
        ("RA_ICRS,Plx,Gmag,Teff", "ra parallax phot_g_mean_mag teff_gspphot"),
        ("RA_ICRS,Plx,Gmag,Teff,e_Teff", "ra parallax phot_g_mean_mag teff teff_error"),
        ("teff,logg,B-V,e_B-V,dr2_source_id", "teff logg - - -"),
        (f"{GAIA},dist (pc)", "parallax phot_g_mean_mag bp_rp distance"),
        ("teff,log(L/L☉)", "teff luminosity"),
        ("teff,logg,temperature", "teff logg -"),
    ],
)
def test_catalogues_own_names(header, expected):
    pairs = zip(expected.split(), header.split(","), strict=True)
    assert uses(header) == {name: theirs for name, theirs in pairs if name != "-"}


@pytest.mark.parametrize("form", ["gaia_{}", "GAIAEDR3_{}", "t2.{}", "{}_gaia", "{}_2"])
def test_crossmatch_affixes(form):
    names = ["source_id", "parallax_error", *GAIA.split(",")]
    spelled = {name: form.format(name) for name in names}
    assert uses(",".join([*spelled.values(), "dr2_parallax"])) == spelled


@pytest.mark.parametrize(
    "header",
    [
        "teff,l",
        "parallax,gmag,teff",
        "parallax,gmag,rmag,bp_rp",
        "Plx,GMAG,BP-RP",
        "teff_gspphot,logg_gspphot",
        "teff_gspphot,logg",
        "phot_g_mean_mag,bp_rp",
    ],
)
def test_too_few_columns(header):
    with pytest.raises(InputError, match="too few columns") as refusal:
        uses(header)
    assert header.replace(",", ", ") in str(refusal.value)
    assert "a temperature with a luminosity" in str(refusal.value)


@pytest.mark.parametrize(
    "header",
    ["Teff,TEFF,logg", "teff,logg,lum,Lstar", "gaia_parallax,dr3_parallax"],
)
def test_an_ambiguity_is_an_error(header):
    with pytest.raises(InputError, match=r"could each be.*--column"):
        uses(header)


def test_a_repeated_name_can_be_settled(tmp_path):
    text = "teff,logg,teff\n5000,4,6000\n"
    with pytest.raises(InputError, match="teff=teff #1"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, columns={"teff": "teff #2"})["teff"] == [6000]


def test_the_user_settles_the_rest():
    columns = {"teff": "hot", "luminosity": "l", "logg": ""}
    assert uses("Hot,hot_err,l,b,logg", columns=columns) == {
        "teff": "Hot",
        "teff_error": "hot_err",
        "luminosity": "l",
    }
    vizier = uses("Source,Plx,Gmag,Teff", columns={"teff": "Teff"})
    assert "teff" in vizier
    assert "teff_gspphot" not in vizier
    with pytest.raises(SettingsError, match="not an input"):
        uses("teff,logg", columns={"hot": "teff"})
    with pytest.raises(InputError, match="no column 'T'"):
        uses("x,logg", columns={"teff": "T"})


def test_only_wanted_inputs_are_read():
    wanted = frozenset({"teff", "logg"})
    assert uses("teff,teff_err,logg,lum,Lstar", wanted=wanted).keys() == wanted


def test_only_what_the_model_can_use_is_suggested():
    with pytest.raises(
        InputError, match=r"would do:\n  a temperature with a luminosity .*\n[^\n]*$"
    ) as no:
        uses(f"source_id,{GAIA}", wanted=frozenset({"teff", "luminosity"}))
    assert "fetch" not in str(no.value)


def test_derived_inputs(tmp_path):
    header = (
        "parallax,parallax_over_error,phot_g_mean_mag,phot_bp_mean_mag,phot_rp_mean_mag"
    )
    result = read_text(tmp_path, f"{header}\n-2,-8,10,10.5,9.25\n0,0,10,,9\n")
    assert result["parallax_error"] == [0.25, None]
    assert result["bp_rp"] == [1.25, None]


def test_the_papers_offsets_become_bounds(tmp_path):
    result = read_text(tmp_path, "Teff\tL\teL1\teL2\te_L\n5000\t2\t0.25\t0.5\t18.75\n")
    assert (result["luminosity_lower"], result["luminosity_upper"]) == ([1.75], [2.5])
    assert "luminosity_error" not in result.inputs


def test_the_exoplanet_archive(tmp_path):
    header = "st_teff,st_tefferr1,st_tefferr2,st_lum,st_lumerr1,st_lumerr2,st_logg,"
    header += "sy_plx,sy_plxerr1,sy_plxerr2,pl_name"
    result = read_text(
        tmp_path, f"{header}\n5000,50,-20,1,0.001,-1,4.5,9,0.25,-0.75,b\n"
    )
    assert {name: result[name][0] for name in result.inputs} == pytest.approx(
        {"teff": 5000, "teff_lower": 4980, "teff_upper": 5050}
        | {"luminosity": 10, "luminosity_lower": 1, "luminosity_upper": 10**1.04}
        | {"logg": 4.5, "logg_lower": 4.4, "logg_upper": 4.6}
        | {"parallax": 9, "parallax_error": 0.5}
    )
