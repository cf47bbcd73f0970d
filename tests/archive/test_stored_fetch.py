"""A fetch that a release stored must open whole in every later one."""

import json
import shutil

import pandas as pd
import pytest

import stellar_dask
from stellar_dask.errors import ResultError
from stellar_dask.schema import Flag
from tests.support import ROOT, command

FOLDER = ROOT / "tests/stored/fetch-1"


def test_run_reads_a_version_1_fetch_whole(tmp_path):
    fetched = pd.read_parquet(FOLDER)
    result = stellar_dask.run(FOLDER, tmp_path / "out")
    stars = result.to_pandas()
    assert (result.rows, result.complete) == (58, True)
    for name in ("source_id", "ra", "dec", "pmra"):  # The fetch's record keeps pmra.
        assert stars[name].tolist() == fetched[name].tolist()
    assert (stars.status == "ok").all()
    assert stars.mass.between(0.8, 1.2).all()
    [archive] = result.provenance["archives"]
    assert "parallax > 18.5" in archive["adql"]


def test_its_job_runs_again_with_a_model_of_more_inputs(archive, fetch, tmp_path):
    fetch.folder = shutil.copytree(FOLDER, tmp_path / "out-fetched")
    record = json.loads((FOLDER / "_fetch.json").read_text())
    record["request"]["service"] = archive.url
    (fetch.folder / "_fetch.json").write_text(json.dumps(record))
    job = tmp_path / "job.toml"
    job.write_text('keep = ["pmra"]\n[archive]\nwhere = "parallax > 18.5"\n')
    command("run", job, "--tap-url", archive.url, "-o", tmp_path / "out", "--overwrite")
    assert len(pd.read_parquet(tmp_path / "out")) == 58
    assert fetch(where="parallax > 18.5", keep=["pmra"]).rows == 58
    assert "another model" in fetch.said[-1]
    assert not archive.requests
    with pytest.raises(ResultError, match="infrared was unset and is now true"):
        fetch(where="parallax > 18.5", keep=["pmra"], infrared=True)


def test_one_of_dr4_is_known_by_its_record(tmp_path):
    record = shutil.copytree(FOLDER, tmp_path / "dr4") / "_fetch.json"
    record.write_text(record.read_text().replace("gaiadr3", "gaiadr4"))
    result = stellar_dask.run([FOLDER, record.parent], tmp_path / "out")
    is_newer = result.to_pandas()["flags"] & Flag.NEWER_PASSBANDS.value > 0
    assert is_newer.tolist() == [False] * 58 + [True] * 58


def test_a_fetch_is_finished_with_the_columns_that_it_began_with(archive, fetch):
    fetch(wanted={"parallax", "phot_g_mean_mag", "bp_rp"}, piece_rows=200)
    columns = list(fetch.rows())
    min(fetch.folder.glob("piece-*")).unlink()
    fetch()
    assert (list(fetch.rows()), len(fetch.rows())) == (columns, 600)
