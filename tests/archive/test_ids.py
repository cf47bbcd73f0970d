"""Id lists as users save them."""

import re

import pandas as pd
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

import stellar_dask
from stellar_dask.errors import ArchiveError, InputError, ResultError
from stellar_dask.schema import Flag
from tests.archive.support import assert_same_rows
from tests.support import cli

UNKNOWN_ID = 4267180339403392769


@pytest.fixture
def listed(tmp_path):
    def write(text, name="ids.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def ids(archive):
    return archive.sources.source_id.tolist()


@pytest.mark.parametrize("limit", [1000, 30])
def test_one_row_out_for_each_row_in_and_in_order(archive, fetch, listed, ids, limit):
    archive.row_limit, archive.is_silent = limit, True
    asked = [*ids[150::-1], UNKNOWN_ID, None, ids[3], ids[3], *[None] * 60]
    lines = [f"star {at},{each or ''}" for at, each in enumerate(asked)]
    record = fetch(ids=listed("\n".join(["name,source_id", *lines])), piece_rows=50)
    rows = fetch.rows()
    assert rows.source_id.tolist() == [each or pd.NA for each in asked]
    assert rows.name.tolist() == [f"star {at}" for at in range(len(asked))]
    parallaxes = dict(zip(ids, archive.sources.parallax, strict=True))
    assert rows.parallax.fillna(0).tolist() == [parallaxes.get(i, 0) for i in asked]
    words = ["found" if each in parallaxes else "not_found" for each in asked]
    assert rows.archive_match.tolist() == words
    assert record.matches == {"found": 153, "not_found": 62, "far_from_position": 0}
    assert any("Gaia DR3 is assumed" in line for line in fetch.said)
    lists = [re.search(r" IN \((.*)\)$", query)[1] for query in archive.queries()]
    assert all(re.fullmatch(r"-1|[\d, ]+", each) for each in lists)


@pytest.mark.parametrize(
    ("text", "shows_release"),
    [
        ("source_id\n{0}\n{1}\n", False),
        ("\ufeffSOURCE_ID;note\r\n {0} ;a\r\n{1};b\r\n\r\n", False),
        ('name,gaia_id\nx,"Gaia DR3 {0}"\ny,Gaia EDR3 {1}\n', True),
        ("star,mag\nGaia DR3 {0},1\nGaia DR3 {1},2\n", True),
        ("star,Gaia DR3 ID\nx,{0}\ny,{1}\n", True),
        ("gaia_dr2_id,gaia_dr3_id\nGaia DR2 1,{0}\nGaia DR2 2,{1}\n", True),
        ("id\n{0}\n{1}\n", False),
        ("{0}\n{1}\n", False),
        ("Gaia DR3 {0}\nGaia DR3 {1}\n", True),
    ],
)
def test_lists_as_users_write_them(archive, fetch, listed, ids, text, shows_release):
    fetch(ids=listed(text.format(*ids)))
    assert_same_rows(fetch.rows()[["source_id", "parallax"]], archive.sources[:2])
    assert any("assumed" in line for line in fetch.said) != shows_release


@pytest.mark.parametrize("ending", ["fits", "vot", "ecsv", "parquet"])
def test_lists_in_other_formats_keep_their_units(fetch, tmp_path, ids, ending):
    table = Table({"source_id": ids[:2], "distance": [0.1, 0.2]}, units=[None, "kpc"])
    path = tmp_path / f"ids.{ending}"
    table.write(path, **({"format": "votable"} if ending == "vot" else {}))
    fetch(ids=path)
    assert fetch.rows().source_id.tolist() == ids[:2]
    [piece] = fetch.folder.glob("piece-*")
    assert pq.read_schema(piece).field("distance").metadata[b"unit"] == b"kpc"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("source_id\n4.26718033940339E+18\n", "were rounded"),
        ("source_id\n{0}\n4.26718e18\n", "were rounded"),
        ("source_id\n4267180339403392768.0\n", "were rounded"),
        ("source_id\n4267180339403390000\n1823532754729080000\n", "were rounded"),
        ("source_id\nGaia DR3 {0}\nGaia DR2 {1}\n", "are Gaia DR2's"),
        ("name,gaia_dr2_id\nx,{0}\n", "are Gaia DR2's"),
        ("name,dr2_source_id\nx,{0}\n", "are Gaia DR2's"),
        ("name,source_id_dr4\nx,{0}\n", "are Gaia DR4's"),
        ("designation,source_id\nGaia DR2 {0},{0}\n", "are Gaia DR2's"),
        ("source_id\n{0}\n1) OR (1=1\n", r"\(data row 2\) is not a Gaia id"),
        ("source_id\n{0}\n99999999999999999999\n", "is not a Gaia id"),
        ("source_id\nKIC 123\n", "is not a Gaia id"),
        ("name,tic\nx,5\n", "--id-column: name, tic"),
        ("{0},5700\n{1},5800\n", "no header"),
        ("source_id\n", "no ids"),
        ("name,source_id\nx,\n", "no ids"),
    ],
)
def test_bad_lists_are_refused_before_any_request(
    archive, fetch, listed, ids, text, words
):
    with pytest.raises(InputError, match=rf"ids\.csv: .*{words}"):
        fetch(ids=listed(text.format(*ids)))
    assert not archive.requests
    assert not fetch.folder.exists()


def test_a_column_of_floats_is_refused(fetch, tmp_path, ids):
    pd.DataFrame({"source_id": [*ids[:2], None]}).to_parquet(tmp_path / "ids.parquet")
    with pytest.raises(InputError, match="were rounded"):
        fetch(ids=tmp_path / "ids.parquet")


def test_the_tables_own_release_decides(archive, fetch, listed, ids):
    archive.add_table("gaiadr4.gaia_source", archive.sources)
    path = listed(f"gaia_dr3_id,mine\n{ids[0]},Gaia DR4 {ids[1]}\n")
    with pytest.raises(InputError, match="DR3's, but the table is DR4's"):
        fetch(ids=path, table="gaiadr4.gaia_source")
    fetch(ids=path, table="gaiadr4.gaia_source", id_column="mine")
    assert fetch.rows().source_id.tolist() == [ids[1]]


def test_an_id_that_the_server_drops_is_not_taken_as_absent(
    archive, fetch, listed, ids
):
    def drop_a_row(request, respond):
        response = respond()
        if request.is_piece:
            response.body = re.sub(rb"<TR>.*</TR>", b"", response.body, count=1)
        return response

    archive.fault = drop_a_row
    with pytest.raises(ArchiveError, match="counted 2 rows but gave 1"):
        fetch(ids=listed(f"source_id\n{ids[0]}\n{ids[1]}\n{UNKNOWN_ID}\n"))
    assert not fetch.pieces()


def test_a_changed_list_is_another_request(fetch, listed, ids):
    fetch(ids=listed(f"source_id\n{ids[0]}\n"))
    with pytest.raises(ResultError, match="id file's content differs"):
        fetch(ids=listed(f"source_id\n{ids[1]}\n"))


def test_a_table_that_repeats_an_id_is_refused(archive, fetch, listed, ids):
    archive.add_table("gaiadr3.twice", pd.concat([archive.sources] * 2))
    with pytest.raises(ArchiveError, match="an id twice"):
        fetch(ids=listed(f"source_id\n{ids[0]}\n"), table="gaiadr3.twice")


def test_a_job_scores_a_list_with_its_own_columns(archive, tmp_path, ids):
    gaia = archive.sources[:5]
    mine = pd.DataFrame(
        {
            "source_id": [*ids[:4], UNKNOWN_ID],
            "RA": gaia.ra,
            "Dec": gaia.dec.add([0, 5 / 3600, 0.1, 0, 0]),
            "Teff": [5400, None, None, "hot", 5000],
            "mass": 1.5,
            "parallax": 99.0,
            "sy_gaiamag": 9.0,
        }
    )
    mine.to_csv(tmp_path / "hosts.csv", index=False)
    job = tmp_path / "job.toml"
    job.write_text('output = "out"\nkeep = ["pmra"]\n[archive]\nids = "hosts.csv"\n')
    cli("run", job, "--tap-url", archive.url, cwd=tmp_path)
    result = pd.read_parquet(tmp_path / "out")
    assert result.status.tolist() == ["ok", "ok", "ok", "not_a_number", "not_found"]
    is_far = result["flags"] & Flag.FAR_FROM_POSITION.value > 0
    assert is_far.tolist() == [False, False, True, False, False]
    assert not (result["flags"] & Flag.OLDER_PASSBANDS.value).any()
    direct = stellar_dask.estimate(gaia[:3].assign(teff=[5400, None, None]))
    assert result.mass[:3].tolist() == pytest.approx(direct.mass.tolist(), rel=1e-5)
    assert result.teff_adopted[0] == pytest.approx(5400, abs=100)
    assert result.dec[:4].tolist() == gaia.dec[:4].tolist()
    assert result.pmra[:4].tolist() == gaia.pmra[:4].tolist()
    assert set(result.mass_input) == {1.5}
    assert set(result.parallax_input) == {99.0}
    again = stellar_dask.run(tmp_path / "out-fetched", tmp_path / "again").to_pandas()
    assert set(again.columns) == set(result.columns)
