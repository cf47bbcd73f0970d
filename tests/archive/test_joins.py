"""The model's inputs from several tables, and releases kept apart."""

import pytest

import stellar_dask
from stellar_dask.archive.joins import INFRARED_COLUMNS
from stellar_dask.archive.releases import named_release
from stellar_dask.errors import ArchiveError, SettingsError
from stellar_dask.schema import Flag
from tests.archive.fake import simulated_two_mass
from tests.archive.support import assert_same_rows

DR3, DR4 = "gaiadr3.gaia_source", "gaiadr4.gaia_source"
BIAS = "tentative_parallax_bias"
NEIGHBOURS = "gaiadr3.tmass_psc_xsc_best_neighbour"


def test_every_input_that_the_table_has_comes_but_infrared_ones(archive, fetch):
    rows = archive.sources.assign(
        pmra_error=0.1,
        pmdec=-99.99865,  # No placeholder, though near one.
        pmdec_error=0.2,
        phot_bp_rp_excess_factor=1.2,
        classprob_dsc_combmod_star=0.99,
        **dict.fromkeys(INFRARED_COLUMNS, 0.5),
    )
    archive.add_table("gaiadr3.wide", rows)
    fetch(table="gaiadr3.wide")
    assert set(fetch.rows()) == set(rows) - set(INFRARED_COLUMNS)
    fetch(
        table="gaiadr3.wide", infrared=True, wanted={"parallax", *rows}, overwrite=True
    )
    assert set(fetch.rows()) == set(rows)
    assert_same_rows(fetch.rows(), rows)


@pytest.mark.parametrize("route", ["by name", "by the key of duplicates"])
def test_two_mass_gives_each_source_its_own_light(archive, fetch, route):
    with pytest.raises(ArchiveError, match=f"no table {NEIGHBOURS}.*--infrared"):
        fetch(infrared=True)
    neighbours, duplicates, two_mass, expected = simulated_two_mass(archive.sources)
    if route != "by name":
        neighbours = neighbours.drop(columns="original_ext_source_id")
        duplicates = duplicates.drop_duplicates("clean_tmass_psc_xsc_oid")
    archive.add_table(NEIGHBOURS, neighbours)
    archive.add_table("gaiadr3.tmass_psc_xsc_join", duplicates)
    archive.add_table("gaiadr1.tmass_original_valid", two_mass)
    fetch(infrared=True, keep=["ph_qual"])
    expected = expected.astype(dict.fromkeys(INFRARED_COLUMNS, float))
    assert_same_rows(fetch.rows()[list(expected)], expected)
    assert set(fetch.rows().ph_qual.dropna()) == {"AAA"}
    assert not any("COUNT" in r.query and "JOIN" in r.query for r in archive.requests)
    fetch(where="J_m < 8", infrared=True, overwrite=True)
    assert_same_rows(fetch.rows()[list(expected)], expected.query("j_m < 8"))


def test_a_joined_column_can_be_an_input(archive, fetch, tmp_path):
    rows = archive.sources
    far = 1100 / rows.parallax
    distances = {"r_med_geo": far, "r_lo_geo": far * 0.99, "r_hi_geo": far * 1.01}
    table = "external.gaiaedr3_distance"
    archive.add_table(table, rows[["source_id"]].assign(**distances))
    columns = dict(
        zip(("distance", "distance_lower", "distance_upper"), distances, strict=True)
    )
    fetch(join=[{"table": table, "columns": list(distances)}], columns=columns)
    expected = rows.assign(
        **{ours: distances[theirs] for ours, theirs in columns.items()}
    )
    assert set(fetch.rows()) == set(expected)
    assert_same_rows(fetch.rows(), expected)
    result = stellar_dask.run(fetch.folder, tmp_path / "out").to_pandas()
    radii = stellar_dask.estimate(expected).radius.tolist()
    assert result.radius.tolist() == pytest.approx(radii, rel=1e-3, nan_ok=True)


@pytest.fixture
def dr4(archive):
    """With GSP-Phot and the class probability in tables of their own, as drafted."""
    rows = archive.sources.assign(classprob_dsc_combmod_star=0.99)
    rows[BIAS] = -0.03 - rows.ra / 1e4
    moved = {"ap_xp": "teff_gspphot", "ap_class": "classprob_dsc_combmod_star"}
    archive.add_table(DR4, rows.drop(columns=list(moved.values())))
    for table, column in moved.items():
        archive.add_table(f"gaiadr4.{table}", rows[["source_id", column]].dropna())
    archive.add_table("gaiadr4.lite", archive.sources)
    archive.add_table("external.mine", rows)
    return rows


@pytest.mark.parametrize(
    "request_",
    [
        {"release": "DR4"},
        {"table": DR4},
        {
            "table": DR4,
            "join": [{"table": "gaiadr4.ap_xp", "columns": ["teff_gspphot"]}],
        },
    ],
)
def test_dr4s_inputs_are_gathered_from_its_tables(dr4, fetch, request_):
    record = fetch(**request_)
    assert set(fetch.rows()) == set(dr4)
    assert_same_rows(fetch.rows(), dr4)
    assert record.request["table"] == DR4


@pytest.mark.parametrize("how", ["table", "no bias", "unnamed", "query", "ids"])
def test_fetched_dr4_rows_are_flagged_and_cited_as_dr4(dr4, fetch, tmp_path, how):
    dr4.source_id[:20].to_csv(tmp_path / "ids.csv", index=False)
    columns = "source_id, parallax, parallax_error, phot_g_mean_mag, bp_rp"
    requests = {
        "table": {"release": "DR4"},
        "no bias": {"table": "gaiadr4.lite"},
        "unnamed": {"table": "external.mine"},
        "query": {"query": f"SELECT {columns} FROM {DR4}"},
        "ids": {"ids": tmp_path / "ids.csv", "table": "gaiadr4.lite"},
    }
    fetch(**requests[how], wanted=columns.split(", "))
    fetch.rows().to_parquet(tmp_path / "copy.parquet")  # Away from the fetch's record.
    result = stellar_dask.run(tmp_path / "copy.parquet", tmp_path / "out")
    assert (result.to_pandas()["flags"] & Flag.NEWER_PASSBANDS.value).all()
    cited = " ".join(result.provenance["cite"])
    assert "Gaia DR4" in cited
    assert "Gaia DR3 data" not in cited


def test_dr4s_own_bias_takes_the_place_of_the_zero_point(dr4, fetch, tmp_path):
    fetch(release="DR4")
    radii = stellar_dask.run(fetch.folder, tmp_path / "out").to_pandas().radius
    corrected = dr4.assign(parallax=dr4.parallax - dr4[BIAS]).drop(columns=BIAS)
    expected = stellar_dask.estimate(corrected, parallax_offset=0).radius
    assert expected.notna().mean() > 0.9
    assert radii.tolist() == pytest.approx(expected.tolist(), rel=1e-3, nan_ok=True)


def joining(table):
    return [{"table": table, "columns": ["ruwe"]}]


@pytest.mark.parametrize(
    "request_",
    [
        {"table": DR4, "flame": True},
        {"release": "DR4", "infrared": True},
        {"table": "external.mine", "flame": True},
        {"table": DR4, "join": joining("external.gaiaedr3_distance")},
        {"table": DR4, "join": joining("I/352/gedr3dis")},
        {"join": joining("gaiadr4.ap_xp")},
        {"join": joining("external.mine")},
        {"query": f"SELECT * FROM {DR4} JOIN {DR3} AS old USING (source_id)"},
        {"query": f"SELECT * FROM {DR4} a, {DR3} AS b WHERE a.source_id=b.source_id"},
    ],
)
def test_a_join_between_releases_is_refused(archive, dr4, fetch, request_):
    with pytest.raises(SettingsError, match="the same source_id can be another star"):
        fetch(**request_)
    assert all("TAP_SCHEMA" in request.query for request in archive.requests)


def test_a_query_may_cross_releases_through_the_neighbourhood(archive, dr4, fetch):
    pairs = dr4[["source_id"]].assign(dr3_source_id=dr4.source_id)
    archive.add_table("gaiadr4.dr3_neighbourhood", pairs[:5])
    record = fetch(
        query=f"SELECT g.source_id, old.ruwe FROM {DR4} AS g "
        "JOIN gaiadr4.dr3_neighbourhood AS n ON g.source_id = n.source_id "
        f"JOIN {DR3} AS old ON old.source_id = n.dr3_source_id"
    )
    assert record.rows == 5


@pytest.mark.parametrize(
    ("table", "release"),
    [
        ("gaiadr4.dr3_neighbourhood", "DR4"),
        ("external.gaiaedr3_distance", "EDR3"),
        ("user_ada.my_dr2_stars", "DR2"),
        ('"I/345/gaia2"', "DR2"),
        ("user_ada.galah_dr4", None),
        ("user_ada.allstar_dr17", None),
    ],
)
def test_a_tables_name_shows_gaias_release_and_no_other_surveys(table, release):
    assert named_release(table) == release
