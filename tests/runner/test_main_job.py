import json
import os
import re
import subprocess
import sys

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stellar_dask.errors import IncompleteError, InputError
from stellar_dask.runner.cluster.executor import open_workers
from stellar_dask.runner.cluster.settings import ClusterSettings
from stellar_dask.schema import ESTIMATE_COLUMNS
from tests.runner.support import (
    assert_same_rows,
    catalogue,
    parts,
    provenance,
    run,
    snapshot,
)
from tests.support import assert_same_answers, cli, keep_on_loopback, shared


def assert_sound(result):
    assert (result.status == "ok").equals(result.mass.notna())
    assert result.star_type[result.status == "ok"].notna().all()
    for name in ("mass", "radius"):
        known = result[result[name].notna()]
        assert (known[f"{name}_lower"] > 0).all()
        assert known[name].between(known[f"{name}_lower"], known[f"{name}_upper"]).all()
        assert np.isfinite(known[f"{name}_upper"]).all()


def test_the_100_pc_sample_gets_answers(tmp_path):
    stars = shared("data/catalogs/near_100pc_50k.csv")
    done = cli("run", stars, "-o", tmp_path / "out", "--keep", "parallax_over_error")
    result = pd.read_parquet(tmp_path / "out")
    assert list(result.input_row) == list(range(50_000))
    assert (result.status == "ok").mean() >= 0.8
    assert result.star_type[result.parallax_over_error < 10].notna().mean() <= 0.1
    assert_sound(result)
    for expected in ("50,000", "red_dwarf", "spurious_parallax", str(tmp_path / "out")):
        assert expected in done.stdout


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("far_50k.csv", 50_000),
        ("random20k_gspphot_radius.csv", 20_000),
        ("stil_gdr3_sm.fits", 1000),
        ("cone_ra45_dec0_all_columns.parquet", 2390),
    ],
)
def test_real_catalogues_give_a_number_or_a_reason(tmp_path, name, rows):
    run(shared(f"data/catalogs/{name}"), tmp_path / "out")
    result = pd.read_parquet(tmp_path / "out")
    assert len(result) == rows
    assert (result.status == "ok").any()
    assert_sound(result)


def test_every_reader_sees_the_rows_in_order_with_exact_ids(tmp_path):
    ids = [None if row == 7 else 2**62 + 2 * row + 1 for row in range(1200)]
    stars = pq.read_table(catalogue(tmp_path / "stars.parquet", 1200))
    stars = stars.set_column(0, "source_id", pa.array(ids))
    pq.write_table(stars, tmp_path / "stars.parquet", row_group_size=100)
    out = tmp_path / "out"
    run(tmp_path / "stars.parquet", out, chunk_rows=100)
    assert len(parts(out)) == 12
    for frame in (pd.read_parquet(out), dd.read_parquet(out).compute()):
        assert pa.array(frame.source_id).to_pylist() == ids
        assert pd.api.types.is_string_dtype(frame.star_type.dtype)
    rows = duckdb.execute("select source_id from read_parquet(?)", [f"{out}/*.parquet"])
    assert [row[0] for row in rows.fetchall()] == ids
    answers = pq.read_table(out, columns=list(ESTIMATE_COLUMNS)).to_pydict()
    for reader in (duckdb.read_parquet, pl.read_parquet):
        table = pa.table(reader(f"{out}/*.parquet"))
        assert table.select(list(answers)).to_pydict() == answers
    schema = pq.read_table(out).schema
    assert schema.names[-len(ESTIMATE_COLUMNS) :] == list(ESTIMATE_COLUMNS)
    assert schema.field("mass").metadata[b"unit"] == b"solMass"
    assert schema.field("status").type == pa.string()
    label, record = json.loads(schema.metadata[b"stellar_dask"]), provenance(out)
    assert label["run_id"] == record["run_id"]
    assert label["model_sha256"] == record["model"]["sha256"]


def test_every_reader_stops_on_an_unfinished_result(tmp_path):
    catalogue(tmp_path / "in/a.csv", 10)
    (tmp_path / "in/b.parquet").write_bytes(b"PAR1 cut")
    out = tmp_path / "out"
    with pytest.raises(IncompleteError):
        run(tmp_path / "in", out)
    for read in (
        lambda: pd.read_parquet(out),
        lambda: dd.read_parquet(out).compute(),
        lambda: duckdb.sql(f"select * from '{out}/*.parquet'").fetchall(),
    ):
        with pytest.raises(Exception, match="INCOMPLETE"):
            read()


@settings(
    max_examples=12,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(cuts=st.sets(st.integers(1, 299), max_size=6), chunk_rows=st.integers(7, 400))
def test_numbers_do_not_depend_on_files_or_chunks(tmp_path_factory, cuts, chunk_rows):
    folder = tmp_path_factory.mktemp("split")
    whole = catalogue(folder / "whole.parquet", 300)
    stars, edges = pq.read_table(whole), [0, *sorted(cuts), 300]
    (folder / "in").mkdir()
    for index, first in enumerate(edges[:-1]):
        piece = stars[first : edges[index + 1]]
        pq.write_table(piece, folder / f"in/{index}.parquet", row_group_size=23)
    run(whole, folder / "a")
    run(folder / "in", folder / "b", chunk_rows=chunk_rows)
    left, right = (pd.read_parquet(folder / name) for name in "ab")
    assert list(right.input_row) == [row for n in np.diff(edges) for row in range(n)]
    columns = ["source_id", *ESTIMATE_COLUMNS]
    assert_same_answers(left[columns], right[columns])


def test_tiny_files_share_a_part(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(250):
        (tmp_path / f"in/{index}.csv").write_text(
            f"teff,luminosity\n{5000 + index},1\n"
        )
    run(tmp_path / "in", tmp_path / "out")
    assert len(parts(tmp_path / "out")) == 3
    result = pd.read_parquet(tmp_path / "out")
    assert list(result.input_file) == [f"{tmp_path}/in/{n}.csv" for n in range(250)]


def test_small_files_answered_together_get_the_rows_of_each_alone(tmp_path):
    texts = (
        "source_id,teff,logg\n1,5000,4.5\n2,5100,4.4\n",
        "source_id,teff,logg\n3,hot,4.5\n4.29e18,6000,4.2\n5,1,2,3,4\n6,4000,1.5\n",
        "teff,logg\n4800,2.5\n",
        "source_id,teff,luminosity\n7,5772,1\n",
        "source_id,teff,logg\n8,5500,4.5\n",
    )
    files = [tmp_path / f"{at}.csv" for at in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
        run(file, tmp_path / file.stem)
    run(files, tmp_path / "all")
    together = pq.read_table(tmp_path / "all")
    alone = pa.concat_tables(
        (pq.read_table(tmp_path / file.stem) for file in files),
        promote_options="default",
    )
    assert set(alone["status"].to_pylist()) == {"ok", "not_a_number", "malformed_row"}
    assert together["source_id"].equals(alone["source_id"])
    assert_same_answers(together.to_pandas(), alone.to_pandas())


def test_a_small_run_loads_no_heavy_library(tmp_path):
    stars = catalogue(tmp_path / "stars.csv", 20)
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = cli("run", stars, "-o", tmp_path / "out", "--keep=parallax", env=timed)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == 0
    assert "pyarrow" in imported
    heavy = {"pandas", "dask", "distributed", "astropy", "h5py", "openpyxl"}
    assert not imported & heavy


def test_the_provenance_describes_the_run(tmp_path):
    stars = catalogue(tmp_path / "stars.csv.gz", 500)
    run(stars, tmp_path / "out", parallax_offset=0)
    record = provenance(tmp_path / "out")
    assert (record["format_version"], record["complete"]) == (1, True)
    assert record["rows"] == record["inputs"][0]["rows"] == 500
    statuses = pd.read_parquet(tmp_path / "out").status.value_counts().to_dict()
    assert record["counts"]["status"] == statuses
    assert record["settings"]["parallax_offset"] == 0
    use = {"name": "parallax", "theirs": "parallax", "unit": "mas"}
    assert use in record["inputs"][0]["columns"]
    attempt = record["attempts"][0]
    assert attempt["packages"]["pyarrow"] == pa.__version__
    assert attempt["started"] < attempt["finished"]
    assert any("Gaia Collaboration" in line for line in record["cite"])


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "fault",
    [
        "missing.csv",
        "empty.csv",
        "header.csv",
        "cut.parquet",
        "cut.csv.gz",
        "other.csv",
    ],
)
def test_a_bad_file_is_named_and_spoils_no_result(tmp_path, fault, overwrite):
    bad, out = tmp_path / fault, tmp_path / "out"
    if fault.startswith("cut"):
        content = catalogue(bad, 60_000).read_bytes()
        bad.write_bytes(content[: -len(content) // 10])
    elif fault != "missing.csv":
        texts = {"header.csv": "teff,luminosity\n", "other.csv": "colour,size\n1,2\n"}
        bad.write_text(texts.get(fault, ""))
    if overwrite:
        run(catalogue(tmp_path / "good.csv", 20), out)
    before = snapshot(out)
    with pytest.raises(InputError, match=fault):
        run(bad, out, overwrite=overwrite)
    assert snapshot(out) == before if overwrite else not parts(out)


def test_a_dry_run_shows_the_plan_and_writes_nothing(tmp_path):
    stars = catalogue(tmp_path / "stars.parquet", 3000, 1000)
    done = cli(
        "run", stars, "-o", "out", "--dry-run", "--chunk-rows=1000", cwd=tmp_path
    )
    for expected in ("parallax [mas]", "Chunks  3", "about 3,000", "Time", "Disk"):
        assert expected in done.stdout
    assert list(tmp_path.iterdir()) == [stars]


def test_a_local_cluster_gives_the_same_rows_and_stays_on_loopback(
    tmp_path, monkeypatch
):
    log = keep_on_loopback(tmp_path, monkeypatch)
    subprocess.run([sys.executable, "-c", "from stellar_dask import *"], check=True)
    done = cli("demo", "--stars=300000", "--workers=2", cwd=tmp_path)
    assert "Dashboard: http://127.0.0.1:" in done.stderr
    assert "rows/s" in done.stderr
    assert done.stdout.rstrip().endswith("demo/result/_report.html")
    uses = [line.split() for line in log.read_text().splitlines()]
    assert len({pid for pid, _ in uses}) >= 3
    assert {host for _, host in uses} <= {"127.0.0.1", "localhost", "::1"}
    record = provenance(tmp_path / "demo/result")
    assert record["attempts"][0]["cluster"]["workers"] == 2
    assert record["counts"]["status"]["ok"] > 240_000
    run(
        tmp_path / "demo/simulated_stars.parquet", tmp_path / "here", chunk_rows=125_000
    )
    assert_same_rows(tmp_path / "here", tmp_path / "demo/result")


def test_workers_that_we_start_never_see_the_archive_login(monkeypatch):
    name = "STELLAR_DASK_ARCHIVE_PASSWORD"
    monkeypatch.setenv(name, "hunter2")
    with open_workers(ClusterSettings(workers=1)) as workers:
        found = list(workers.map_tasks(os.getenv, [name, "PATH"]))
    assert found == [None, os.environ["PATH"]]
    assert os.environ[name] == "hunter2"
