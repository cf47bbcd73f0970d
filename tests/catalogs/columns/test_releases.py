"""Which of Gaia's releases a table is from, and what follows from that."""

import pytest

import stellar_dask
from stellar_dask.schema import Flag
from tests.catalogs.samples import read_text

GAIA = "parallax,phot_g_mean_mag,bp_rp"
OLDER, NEWER = Flag.OLDER_PASSBANDS, Flag.NEWER_PASSBANDS


@pytest.mark.parametrize(
    ("column", "cell", "flag"),
    [
        ("teff_val", "5000", OLDER),
        ("designation", "Gaia DR2 128", OLDER),
        ("source_id", "Gaia DR2 128", OLDER),
        ("solution_id", "1635721458409799680", OLDER),
        ("dr2_source_id", "128", OLDER),
        ("designation", "Gaia EDR3 128", 0),
        ("source_id,dr2_source_id", "256,128", 0),
        ("source_id,dr4_source_id", "256,128", 0),
        ("teff_val,archive_match", "5000,found", 0),
        ("Tmag,GAIA,GAIAmag", "9,128,10", 0),
        ("designation", "Gaia DR4 128", NEWER),
        ("source_id", "Gaia DR4 128", NEWER),
        ("GaiaDR4", "128", NEWER),
        ("gaiadr4_source_id", "128", NEWER),
        ("source_id,dr3_source_id,tentative_parallax_bias", "256,128,", NEWER),
        ("tentative_parallax_bias,archive_match", "-0.01,found", NEWER),
    ],
)
def test_a_column_shows_the_release(tmp_path, column, cell, flag):
    result = read_text(tmp_path, f"{GAIA},{column}\n5,10,1,{cell}\n5,,1,{cell}\n")
    assert result.flags == [flag, 0]
    assert any("passbands" in note for note in result.layout.notes) == bool(flag)


@pytest.mark.parametrize(
    ("top", "flag"),
    [
        ("# Members from Gaia DR2", OLDER),
        ("GALAH DR3 with Gaia DR2", OLDER),
        ("# SELECT * FROM gaiadr4.gaia_source", NEWER),
        ("# Gaia DR2 members, with DR3 photometry", 0),
        ("# LAMOST DR4", 0),
        ("#Title: Gaia DR2 members\n#Column\tGmag\t(F6.3)\tG from Gaia EDR3", 0),
    ],
)
def test_the_header_shows_the_release(tmp_path, top, flag):
    assert read_text(tmp_path, f"{top}\nPlx,Gmag,BP-RP\n5,10,1\n").flags == [flag]


def test_rows_of_several_releases(tmp_path):
    rows = "".join(f"Gaia DR{release} 128,5,10,1\n" for release in (4, 3, 2))
    result = read_text(tmp_path, f"designation,{GAIA}\n{rows}")
    assert result.flags == [NEWER, 0, OLDER]
    assert result.passthrough == {"source_id": [128] * 3}


@pytest.mark.parametrize(
    ("texts", "cited"),
    [
        (["teff,logg\n5000,4"], []),
        ([f"{GAIA}\n5,10,1"], ["DR3"]),
        (
            [f"{GAIA},teff_val\n5,10,1,", f"{GAIA},GaiaDR4\n5,10,1,128"],
            ["DR2", "DR4"],
        ),
    ],
)
def test_the_provenance_cites_the_releases_read(tmp_path, texts, cited):
    paths = [tmp_path / f"{at}.csv" for at in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(f"{text}\n")
    lines = stellar_dask.run(paths, tmp_path / "out").provenance["cite"]
    assert [line.split()[2] for line in lines if line.startswith("For Gaia")] == cited
