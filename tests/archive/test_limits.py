"""ESA's limits for anonymous users, scaled down: a time limit and a silent row cap."""

import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.archive.ranges import RangeSelection
from stellar_dask.archive.record import FetchPiece
from stellar_dask.archive.settings import ArchiveSettings
from stellar_dask.errors import ArchiveError
from tests.archive.fake import FakeArchive, Response, simulated_sources
from tests.archive.support import assert_same_rows
from tests.support import ROOT, command

JOBS = ROOT / "jobs"
SOURCES = "gaiadr3.gaia_source"
HOSTS = pd.read_csv(JOBS / "planet-hosts.csv").gaia_dr3_id


def scans_more_than(most, ids, most_listed=5):
    """A query takes as long as the rows in its range of ids, or the ids in its list."""

    def is_too_slow(query):
        if listed := re.search(r"IN \(([\d, ]+)\)", query):
            return len(listed[1].split(",")) > most_listed
        if span := re.search(r"BETWEEN (\d+) AND (\d+)", query):
            return ids.between(int(span[1]), int(span[2])).sum() > most
        return "TAP_SCHEMA" not in query and "IS NULL" not in query

    return is_too_slow


@pytest.fixture
def archive():
    """A cluster at NGC 188, and all but one of the example's planet hosts."""
    rows = simulated_sources(300)
    rows.loc[100:199, "ra"] = 11.8
    rows.loc[100:199, "dec"] = np.linspace(84.6, 85.6, 100)
    rows.loc[:10, "source_id"] = HOSTS[1:].to_numpy()
    rows = rows.assign(pmdec=-rows.pmra, parallax_over_error=rows.index % 40 * 1.0)
    rows.loc[100:199, "source_id"] = 2**60 + (np.arange(100) << 50)
    rows = rows.sort_values("source_id", ignore_index=True)
    server = FakeArchive(sources=rows)
    flame = {
        f"{name}_flame{side}": rows.bp_rp
        for name in ("mass", "radius")
        for side in ("", "_lower", "_upper")
    }
    server.add_table(
        "gaiadr3.astrophysical_parameters", rows[["source_id"]].assign(**flame)
    )
    server.gives_rows_at_once = True
    server.row_limit, server.is_silent = 25, True
    server.is_too_slow = scans_more_than(80, rows.source_id)
    yield server
    server.close()


def asked(archive):
    return [r.query for r in archive.requests if r.step in ("sync", "submit")]


@pytest.mark.parametrize("name", ["cone", "within-200pc", "planet-hosts"])
def test_the_example_jobs_get_exactly_their_rows(archive, tmp_path, name):
    rows, job = archive.sources, JOBS / f"{name}.toml"
    expected = {
        "cone": rows[(rows.ra == 11.8) & ((rows.dec - 85.24).abs() < 0.5)],
        "within-200pc": rows.query("parallax >= 5 and parallax_over_error >= 10"),
        "planet-hosts": HOSTS.to_frame("source_id").merge(rows, how="left"),
    }[name]
    command("run", job, "--tap-url", archive.url, "-o", tmp_path / "out")
    assert archive.timed_out
    assert not archive.jobs
    result = pd.read_parquet(tmp_path / "out")
    assert_same_rows(result[["source_id", "ra", "dec"]], expected)
    record = json.loads((tmp_path / "out-fetched/_fetch.json").read_text())
    assert record["rows"] == len(expected)
    assert {path.name[:6] for path in tmp_path.glob("out-fetched/*")} == {
        *("_fetch", "piece-")
    }


@pytest.mark.parametrize("time_outs", [1, 3])
@pytest.mark.parametrize("name", ["within-200pc", "planet-hosts"])
def test_a_resumed_fetch_repeats_no_query_that_timed_out(
    archive, fetch, name, time_outs
):
    selection = tomllib.loads((JOBS / f"{name}.toml").read_text())["archive"]
    selection |= {"ids": JOBS / selection["ids"]} if "ids" in selection else {}
    archive.is_too_slow = scans_more_than(80, archive.sources.source_id, most_listed=1)

    def go_down(request, respond):
        is_down = len(archive.timed_out) >= time_outs and request.step != "poll"
        return Response(b"", 403) if is_down else respond()

    archive.fault = go_down
    with pytest.raises(ArchiveError, match="403"):
        fetch(**selection)
    before = set(archive.timed_out)
    archive.heal()
    record = fetch(**selection)
    assert len(before) >= time_outs
    assert not before & set(asked(archive))
    expected = archive.sources.query("parallax >= 5 and parallax_over_error >= 10")
    ids = HOSTS if "ids" in selection else expected.source_id
    assert fetch.rows().source_id.tolist() == ids.tolist()
    assert fetch.progress[-1] == (record.rows, record.rows) == (len(ids), len(ids))


@pytest.mark.parametrize("phase", ["ABORTED", "ERROR"])
@pytest.mark.parametrize("slow", ["SELECT source_id", "GROUP BY"])
def test_a_piece_or_a_grid_that_times_out_is_split(archive, fetch, slow, phase):
    scans = archive.is_too_slow
    archive.is_too_slow = lambda query: slow in query and scans(query)
    archive.slow_phase, archive.row_limit = phase, 1000
    fetch(piece_rows=200)
    assert archive.timed_out
    assert_same_rows(fetch.rows(), archive.sources)


def test_a_query_is_split_and_an_empty_selection_keeps_its_columns(archive, fetch):
    fetch(query=f"SELECT source_id, pmra FROM {SOURCES} WHERE pmra > 40")
    assert_same_rows(fetch.rows(), archive.sources.query("pmra > 40"))
    assert fetch(where="parallax > 1000", overwrite=True).rows == 0
    assert "parallax" in fetch.rows()
    assert len(fetch.pieces()) == 1


@pytest.mark.parametrize("stray", ["NULL", "-source_id"])
def test_rows_that_no_range_would_hold_stop_the_fetch(archive, fetch, stray):
    ids = f"CASE WHEN pmra > 60 THEN {stray} ELSE source_id END AS source_id"
    query = f"SELECT {ids}, pmra FROM {SOURCES}"
    with pytest.raises(ArchiveError, match=r"time limit.*accounts are free"):
        fetch(query=query)
    archive.is_too_slow, archive.row_limit = lambda query: False, 1000  # A login.
    assert fetch(query=query).rows == len(archive.sources)


def test_a_server_that_ends_every_query_is_given_up_on(archive, fetch):
    archive.is_too_slow = lambda query: "TAP_SCHEMA" not in query
    with pytest.raises(ArchiveError, match="12 ever smaller queries in a row"):
        fetch(parallel_jobs=1)
    assert len(archive.timed_out) == 14
    assert not archive.jobs
    assert fetch.is_incomplete


def test_small_requests_start_no_job(archive, fetch):
    archive.is_too_slow = lambda query: False
    assert fetch(ids=JOBS / "planet-hosts.csv").matches["found"] == 11
    fetch(where="parallax > 19.5", overwrite=True)
    assert_same_rows(fetch.rows(), archive.sources.query("parallax > 19.5"))
    assert {request.step for request in archive.requests} == {"sync"}


def test_the_pace_keeps_within_esas_limits_unless_the_user_sets_it():
    esa = ArchiveSettings(where="1=1")
    assert esa.pace(False).piece_rows < 50_000 < esa.pace(True).piece_rows
    assert esa.pace(True).parallel_jobs < 5
    assert ArchiveSettings(where="1=1", service="ari").pace(False).piece_rows > 50_000
    assert ArchiveSettings(where="1=1", piece_rows=70).pace(False).piece_rows == 70


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.integers(0, 2**63 - 1), min_size=2, max_size=2).map(sorted))
def test_narrowed_ranges_tile_their_span(ends):
    span = FetchPiece(first=ends[0], last=ends[1], rows=2)
    parts = RangeSelection.narrowed(None, span)
    assert len(parts) > 1
    assert [part.first for part in parts] == [
        ends[0],
        *(p.last + 1 for p in parts[:-1]),
    ]
    assert parts[-1].last == ends[1]
