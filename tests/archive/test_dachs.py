"""The shipped jobs against a real TAP server whose row limit is far below them."""

import json
import shutil
import tomllib

import pandas as pd
import pytest
import requests
from astropy.coordinates import SkyCoord

import stellar_dask
from stellar_dask.errors import ArchiveError
from stellar_dask.schema import ESTIMATE_COLUMNS
from tests.archive.dachs import ROW_LIMIT, dachs  # noqa: F401
from tests.archive.support import Fetcher, assert_same_rows
from tests.support import ROOT, assert_same_answers, cli, command

JOBS = ROOT / "jobs"


@pytest.fixture
def server(request):
    return request.getfixturevalue("dachs")


@pytest.fixture
def fetch(server, tmp_path):
    fetcher = Fetcher(server.url, tmp_path / "fetched")
    return lambda **settings: (fetcher(timeout_seconds=300, **settings), fetcher.rows())


def run_job(job, server, tmp_path, expected):
    """Run a job file; its scores must be those of `expected` given as a file."""
    assert len(expected) > 3 * ROW_LIMIT
    cli("run", job, "--tap-url", server.url, cwd=tmp_path)
    output = tmp_path / tomllib.loads(job.read_text())["output"]
    result = pd.read_parquet(output)
    assert result.source_id.tolist() == expected.source_id.tolist()

    expected.to_parquet(tmp_path / "same.parquet", index=False)
    stellar_dask.run([tmp_path / "same.parquet"], tmp_path / "same")
    same, found = pd.read_parquet(tmp_path / "same"), expected.ra.notna().to_numpy()
    columns = ["ra", "dec", *ESTIMATE_COLUMNS]
    assert_same_answers(result[columns][found], same[columns][found])
    assert (result.status == "ok").mean() > 0.5

    [archive] = json.loads((output / "_provenance.json").read_text())["archives"]
    assert (archive["service"], archive["rows"]) == (server.url, len(expected))
    assert "FROM gaiadr3.gaia_source" in archive["adql"]
    assert archive["started"] < archive["finished"]
    return result


def test_the_cone_job(server, tmp_path):
    rows = server.sources
    centre = SkyCoord(11.8, 85.24, unit="deg")
    expected = rows[
        centre.separation(SkyCoord(rows.ra, rows.dec, unit="deg")).deg < 0.5
    ]
    result = run_job(JOBS / "cone.toml", server, tmp_path, expected)
    assert_same_rows(result[["source_id", "pmra", "pmdec"]], expected)


def test_the_cluster_job_gives_its_constants_to_members_alone(server, tmp_path):
    command(
        "run", JOBS / "cluster.toml", "--tap-url", server.url, "-o", tmp_path / "out"
    )
    result = pd.read_parquet(tmp_path / "out")
    members = server.sources[server.sources.source_id.isin(result.source_id)]
    assert len(members) == len(result) > ROW_LIMIT
    assert members.parallax.median() == pytest.approx(0.52, abs=0.02)
    assert (members.pmra + 2.3).abs().max() < 0.5
    assert (result.status == "ok").mean() > 0.9
    assert 4 < result.age[result.star_type == "subgiant"].median() < 10  # It is 6 to 8.


def test_the_200_pc_job(server, tmp_path):
    expected = server.sources.query("parallax >= 5 and parallax_over_error >= 10")
    run_job(JOBS / "within-200pc.toml", server, tmp_path, expected)
    assert_same_rows(pd.read_parquet(tmp_path / "out/within-200pc-fetched"), expected)


def test_the_planet_host_job_with_5000_ids(server, tmp_path):
    shipped = pd.read_csv(JOBS / "planet-hosts.csv").gaia_dr3_id.tolist()
    known = server.sources.source_id
    unknown = (known.sample(10, random_state=1) + 1).tolist()
    ids = [*shipped, *unknown, *shipped, *known.sample(4966, random_state=0)]
    hosts = pd.DataFrame({"source_id": ids, "name": [f"host {i}" for i in range(5000)]})
    hosts.to_csv(tmp_path / "planet-hosts.csv", index=False)
    job = tmp_path / "planet-hosts.toml"
    shutil.copy(JOBS / job.name, job)

    result = run_job(job, server, tmp_path, hosts.merge(server.sources, how="left"))
    assert result.name.tolist() == hosts.name.tolist()
    assert result.source_id[result.status == "not_found"].tolist() == unknown
    flame = hosts.merge(server.parameters, how="left")
    assert flame.mass_flame.notna().sum() > 50
    assert_same_rows(result[["source_id", "mass_flame", "radius_flame"]], flame)


def test_a_condition_may_use_flame_and_a_column_of_both_tables(server, fetch):
    _, rows = fetch(where="teff_gspphot > 6000 AND mass_flame > 1.2", flame=True)
    flame = server.parameters.drop(columns="teff_gspphot")
    expected = server.sources.merge(flame).query(
        "teff_gspphot > 6000 & mass_flame > 1.2"
    )
    assert len(expected) > 10
    assert_same_rows(rows, expected)


def test_two_mass_is_joined_to_a_selection_and_to_a_list(server, fetch, tmp_path):
    sources = server.sources.merge(server.infrared)
    _, rows = fetch(where="parallax > 65", infrared=True, flame=True)
    assert len(rows) > ROW_LIMIT
    assert_same_rows(rows[list(server.infrared)], sources.query("parallax > 65"))
    listed = sources[::-501]
    listed.source_id.to_csv(tmp_path / "ids.csv", index=False)
    _, rows = fetch(ids=tmp_path / "ids.csv", infrared=True, overwrite=True)
    assert rows.j_m.notna().any()
    assert_same_rows(rows[list(server.infrared)], listed)


def test_a_query_is_split_or_checked(server, fetch):
    query = "SELECT source_id, parallax FROM gaiadr3.gaia_source WHERE parallax > 65"
    with pytest.raises(ArchiveError, match=f"truncates responses at {ROW_LIMIT} rows"):
        fetch(query=f"{query} ORDER BY parallax")
    assert_same_rows(fetch(query=query)[1], server.sources.query("parallax > 65"))


def test_bad_adql_gets_the_servers_words_and_its_job_is_deleted(server, fetch):
    def failed_jobs():
        jobs = requests.get(f"{server.url}/async", {"PHASE": "ERROR"}, timeout=60).text
        assert "<uws:jobs" in jobs
        return jobs.count("<uws:jobref")

    before = failed_jobs()
    with pytest.raises(ArchiveError, match=r"No such field known: .*paralax"):
        fetch(where="paralax > 5")
    assert failed_jobs() == before
