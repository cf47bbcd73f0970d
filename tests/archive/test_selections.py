"""Conditions, queries and tables; and what a folder accepts."""

import gc
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from stellar_dask.archive.http import Reply
from stellar_dask.archive.responses import TapResponse
from stellar_dask.archive.settings import ArchiveSettings
from stellar_dask.catalogs.formats import votable
from stellar_dask.errors import ArchiveError, InputError, ResultError, SettingsError
from tests.archive.fake import FakeArchive, Response, error_document, simulated_sources
from tests.archive.support import Fetcher, assert_same_rows
from tests.support import cli

SOURCES = "gaiadr3.gaia_source"


def test_dense_ranges_are_split_again_a_few_jobs_at_a_time(archive, fetch):
    record = fetch(piece_rows=50)
    assert_same_rows(fetch.rows(), archive.sources)
    assert max(piece.rows for piece in record.pieces) <= 50
    assert sum("GROUP BY" in request.query for request in archive.requests) > 1
    assert (archive.most_jobs, archive.jobs) == (3, {})
    assert fetch.progress[0] == (0, 600)
    assert fetch.progress[-1] == (600, 600)


@settings(
    derandomize=True,
    max_examples=8,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(
    ids=st.sets(st.integers(0, 2**63 - 1), min_size=11, max_size=80),
    limit=st.integers(12, 40),
    is_silent=st.booleans(),
)
def test_any_ids_come_back_exactly(tmp_path_factory, ids, limit, is_silent):
    archive = FakeArchive()
    try:
        rows = simulated_sources(len(ids)).assign(source_id=sorted(ids))
        archive.add_table("gaiadr3.drawn", rows.iloc[::-1])
        archive.row_limit, archive.is_silent = limit, is_silent
        fetch = Fetcher(archive.url, tmp_path_factory.mktemp("drawn"))
        fetch(table="gaiadr3.drawn", parallel_jobs=8)
        assert_same_rows(fetch.rows(), rows)
    finally:
        archive.close()


def test_answers_are_let_go_however_seldom_python_collects(archive, fetch):
    bulky = (votable._Document, TapResponse, Reply)

    class Held(list):
        def append(self, _):
            objects = gc.get_objects()
            super().append(sum(type(each) in bulky for each in objects))

    fetch.progress = Held()
    gc.collect()
    gc.disable()
    try:
        fetch(piece_rows=100, parallel_jobs=1, timeout_seconds=60)
    finally:
        gc.enable()
    assert len(fetch.progress) > 6
    assert max(fetch.progress[1:]) <= fetch.progress[0]


def test_only_the_models_columns_and_the_users_are_pulled(archive, fetch):
    wanted = {"parallax", "phot_g_mean_mag", "bp_rp", "teff"}
    record = fetch(wanted=wanted, keep=["PMRA", "ruwe"])
    columns = "source_id, ra, dec, parallax, pmra, ruwe, phot_g_mean_mag, bp_rp"
    assert record.adql == f"SELECT {columns} FROM {SOURCES} WHERE (parallax > 0)"
    assert list(fetch.rows()) == columns.split(", ")


@pytest.mark.parametrize(
    "where",
    [
        "parallax > 15 OR parallax < 2",
        "WHERE parallax > 15 OR parallax < 2;",
        "parallax > 15 -- near\nOR parallax < 2 AND '--' = '--' -- far",
    ],
)
def test_a_condition_is_taken_as_typed(archive, fetch, where):
    fetch(where=where, piece_rows=100)
    expected = archive.sources.query("parallax > 15 or parallax < 2")
    assert_same_rows(fetch.rows(), expected)


def test_an_empty_selection_is_a_table_with_no_rows(fetch):
    assert fetch(where="parallax > 1000").rows == 0
    assert fetch.rows().empty
    assert "parallax" in fetch.rows()


@pytest.mark.parametrize(
    ("request_", "error", "words"),
    [
        ({"keep": ["pmraa"]}, SettingsError, "no column 'pmraa'. Did you mean pmra"),
        ({"table": "gaiadr3.gaia_sauce"}, ArchiveError, "no table gaiadr3.gaia_sauce"),
        ({"flame": True}, ArchiveError, "no table gaiadr3.astrophysical_parameters"),
        ({"columns": {"ruwe": "chi"}}, SettingsError, "no column 'chi'"),
        ({"columns": {"phot_g_mean_mag": ""}}, InputError, "too few columns"),
        ({"columns": {"source_id": ""}}, InputError, "has no source_id"),
    ],
)
def test_columns_are_checked_before_any_job(archive, fetch, request_, error, words):
    with pytest.raises(error, match=words):
        fetch(**request_)
    assert not archive.queries()


def test_viziers_names_become_ours(archive, fetch):
    names = {"source_id": "Source", "ra": "RA_ICRS", "dec": "DE_ICRS"}
    names |= {"parallax": "Plx", "parallax_error": "e_Plx", "ruwe": "RUWE"}
    names |= {"phot_g_mean_mag": "Gmag", "bp_rp": "BP-RP", "teff_gspphot": "Teff"}
    rows = archive.sources.rename(columns=names | {"pmra": "pmRA"}).assign(Dist=1.0)
    archive.add_table('"I/355/gaiadr3"', rows)
    with pytest.raises(SettingsError, match="Teff is fetched as teff_gspphot"):
        fetch(service="vizier", where="Plx > 5", keep=["Teff"])
    fetch(service="vizier", where="Plx > 5", keep=["pmra"], piece_rows=200)
    fetched = fetch.rows().rename(columns={"pmRA": "pmra"})
    assert set(fetched) == set(archive.sources)
    assert_same_rows(fetched, archive.sources.query("parallax > 5"))


def test_another_tables_names_and_units_become_standard(archive, fetch):
    rows = archive.sources.rename(columns={"source_id": "serial", "parallax": "trig"})
    archive.add_table("gaiadr3.other", rows.assign(trig=rows.trig / 1000))
    archive.units["trig"] = "arcsec"
    columns = {"source_id": "serial", "parallax": "trig"}
    fetch(table="gaiadr3.other", where="trig > 0", columns=columns)
    np.testing.assert_allclose(fetch.rows().parallax, archive.sources.parallax)
    [piece] = fetch.folder.glob("piece-*")
    assert pq.read_schema(piece).field("parallax").metadata[b"unit"] == b"mas"


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_query_with_ids_is_split_past_the_row_limit(archive, fetch, is_silent):
    archive.row_limit, archive.is_silent = 150, is_silent
    record = fetch(query=f"SELECT source_id, parallax, pmra FROM {SOURCES}; -- all")
    assert_same_rows(fetch.rows(), archive.sources)
    assert record.keep == ("parallax", "pmra")


UNSPLITTABLE = [
    f"SELECT source_id, pmra FROM {SOURCES} ORDER BY pmra",
    f"SELECT TOP 300 source_id, pmra FROM {SOURCES}",
    f"SELECT pmra FROM {SOURCES}",
    f"WITH a AS (SELECT * FROM {SOURCES}) SELECT source_id, pmra FROM a",
]


@pytest.mark.parametrize("is_silent", [False, True])
@pytest.mark.parametrize("query", UNSPLITTABLE)
def test_a_query_that_cannot_be_split_is_whole_or_refused(
    archive, fetch, query, is_silent
):
    archive.row_limit, archive.is_silent = 150, is_silent
    with pytest.raises(ArchiveError, match="truncates responses at 150 rows"):
        fetch(query=query)
    assert fetch.is_incomplete
    assert not fetch.pieces()
    archive.row_limit = 1000
    fetch(query=query, piece_rows=50)
    expected = archive.sources.pmra[: 300 if "TOP" in query else None]
    ordered = sorted if "ORDER" in query else list
    assert fetch.rows().pmra.tolist() == ordered(expected)


def test_a_query_is_refused_in_words_about_its_own_text(archive, fetch):
    def refuse_subqueries(request, respond):
        if "AS q" in request.query:
            return Response(error_document("Column q.pmra is ambiguous"), 400)
        return respond()

    archive.fault = refuse_subqueries
    with pytest.raises(ArchiveError, match=r"says: no such table: stars$"):
        fetch(query="SELECT pmra FROM stars")
    with pytest.raises(ArchiveError, match=r"cannot be counted.*is ambiguous"):
        fetch(query=f"SELECT pmra, pmra FROM {SOURCES}")


def test_a_finished_fetch_touches_neither_the_server_nor_its_files(archive, fetch):
    record = fetch(piece_rows=200)
    stamps = {path: path.stat().st_mtime_ns for path in fetch.folder.iterdir()}
    archive.heal()
    assert fetch(timeout_seconds=9) == record
    assert not archive.requests
    assert stamps == {path: path.stat().st_mtime_ns for path in fetch.folder.iterdir()}
    stored = json.loads((fetch.folder / "_fetch.json").read_text())
    assert (stored["service"], stored["rows"]) == (archive.url, 600)
    assert stored["started"] < stored["finished"]


def test_lost_and_damaged_pieces_are_fetched_again(archive, fetch):
    fetch(piece_rows=200)
    lost, damaged, *_ = sorted(fetch.folder.glob("piece-*"))
    lost.unlink()
    damaged.write_bytes(damaged.read_bytes()[100:])
    archive.heal()
    fetch(piece_rows=200)
    assert_same_rows(fetch.rows(), archive.sources)
    assert len(archive.queries()) == 2


def test_another_request_is_refused_or_replaces_the_first_once_it_is_sound(
    archive, fetch
):
    fetch(piece_rows=200)
    with pytest.raises(ResultError, match='where was "parallax > 0" and is now "ra<9"'):
        fetch(where="ra<9")
    with pytest.raises(ResultError, match=r'keep was unset and is now \["pmra"\]'):
        fetch(keep=["pmra"])
    with pytest.raises(ArchiveError, match="no such column"):
        fetch(where="ar < 9", overwrite=True)
    assert_same_rows(fetch.rows(), archive.sources)
    fetch(where="ra < 9", overwrite=True)
    assert_same_rows(fetch.rows(), archive.sources.query("ra < 9"))


def test_a_folder_of_other_files_is_left_alone(fetch):
    fetch.folder.mkdir()
    pd.DataFrame({"a": [1]}).to_parquet(fetch.folder / "mine.parquet")
    with pytest.raises(ResultError, match=r"holds mine\.parquet"):
        fetch(overwrite=True)
    assert [path.name for path in fetch.folder.iterdir()] == ["mine.parquet"]


@pytest.mark.parametrize(
    ("given_", "words"),
    [
        ({}, "in one way"),
        ({"where": "1=1", "ids": "a.csv"}, "in one way"),
        ({"cone": (10, 95, 1)}, "Dec"),
        ({"cone": (10, 5, 0)}, "radius"),
        ({"cone": (float("nan"), 5, 1)}, "finite"),
        ({"where": "1=1", "service": "noirlab"}, "esa, ari, vizier"),
        ({"where": "1=1", "table": "a; DROP TABLE b"}, "not a table's name"),
        ({"where": "1=1", "tap_url": "example.org/tap"}, "https://"),
        ({"where": "1=1", "tap_url": "https://me:secret@example.org"}, "credentials"),
        ({"where": "1=1", "tap_url": "http://example.org:99999"}, "Port"),
        ({"where": "1=1", "table": SOURCES, "release": "DR4"}, "is Gaia DR3's"),
        ({"where": "1=1", "service": "vizier", "release": "DR4"}, "is Gaia DR3's"),
        ({"query": "SELECT 1", "infrared": True}, "its own tables"),
        ({"query": "SELECT 1", "flame": True}, "its own tables"),
    ],
)
def test_bad_settings_are_refused(given_, words):
    with pytest.raises(ValidationError, match=words) as raised:
        ArchiveSettings(**given_)
    assert "secret" not in str(raised.value)


def test_the_command_names_the_option_at_fault(archive, tmp_path):
    common = "fetch", "--tap-url", archive.url, "-o", tmp_path / "out"
    refusal = cli(*common, "--cone", 10, -95, 1, code=2)
    assert refusal.stderr.startswith("Error: --cone: give RA")
    assert not archive.requests


def test_importing_the_fetcher_opens_no_connection():
    script = """
import sys
def refuse(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), arguments
sys.addaudithook(refuse)
import stellar_dask.archive.download, stellar_dask.archive.fetch
assert "astroquery.utils.tap" in sys.modules and "astroquery.gaia" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
