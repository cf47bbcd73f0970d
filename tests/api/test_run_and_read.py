"""`run` and `read_result`."""

import asyncio
import json
import subprocess
import sys

import astropy.units as u
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client

import stellar_dask
from stellar_dask import StellarDaskError, read_result
from tests.results.export.support import NAMES, ODD_ID, awkward_result, make_incomplete
from tests.runner.support import catalogue


@pytest.fixture
def path(tmp_path):
    return catalogue(tmp_path / "in.parquet", 900, 300)


def test_paths_lists_and_job_files_are_all_inputs(path, tmp_path, capsys):
    other = catalogue(tmp_path / "other.csv", 100)
    assert stellar_dask.run(str(path), tmp_path / "a").rows == 900
    assert stellar_dask.run([path, other], str(tmp_path / "b")).rows == 1000
    job = tmp_path / "job.toml"
    job.write_text('inputs = ["other.csv"]\nkeep = ["bp_rp"]\nparallax_offset = 0.5\n')
    result = stellar_dask.run(job, tmp_path / "c", parallax_offset=0)
    settings = result.provenance["settings"]
    assert (settings["keep"], settings["parallax_offset"]) == (["bp_rp"], 0)
    assert capsys.readouterr() == ("", "")


def test_another_job_replaces_a_result_only_when_asked(path, tmp_path):
    stellar_dask.run(path, tmp_path / "out")
    with pytest.raises(StellarDaskError, match="overwrite=True"):
        stellar_dask.run(path, tmp_path / "out", keep="bp_rp")
    result = stellar_dask.run(path, tmp_path / "out", keep="bp_rp", overwrite=True)
    assert "bp_rp" in result.to_pandas()


def test_your_client_does_the_work_and_stays_open_in_a_notebook(path, tmp_path):
    async def cell():  # A notebook's cells run inside an event loop.
        with Client(
            n_workers=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as client:
            result = stellar_dask.run(path, tmp_path / "out", client, chunk_rows=300)
            assert client.submit(sum, [1, 2]).result() == 3
            with pytest.raises(StellarDaskError, match="only one of"):
                stellar_dask.run(path, tmp_path / "out", client, workers=2)
        return result

    result = asyncio.run(cell())
    assert result.provenance["attempts"][0]["cluster"]["kind"] == "client"
    assert (result.rows, result.complete) == (900, True)


def test_a_script_with_no_main_guard_runs_once(path, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import stellar_dask\nprint('start')\n"
        "print(stellar_dask.run('in.parquet', 'out', workers=2).rows)\n"
    )
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["start", "900"], done.stderr


def test_a_table_given_to_run_is_pointed_to_estimate(tmp_path):
    with pytest.raises(StellarDaskError, match="use `estimate`"):
        stellar_dask.run(pd.DataFrame({"teff": [5772]}), tmp_path / "out")


def test_a_result_is_read_in_each_kind_with_units_and_provenance(tmp_path):
    out = awkward_result(tmp_path)
    result = read_result(out)
    assert result.provenance == json.loads((out / "_provenance.json").read_text())
    assert (result.units["mass"], result.units["speed"]) == ("solMass", "km / s")
    assert result.to_arrow().equals(pq.read_table(out))
    pd.testing.assert_frame_equal(result.to_pandas(), pd.read_parquet(out))
    table = result.to_astropy()
    assert table["radius"].unit == u.Rsun
    assert table["source_id"].tolist()[:2] == [ODD_ID, None]
    assert table["name"].tolist() == NAMES
    assert table.meta["provenance"]["rows"] == 10
    lazy = result.to_dask(["mass", "source_id"])
    assert lazy.compute(scheduler="sync")["source_id"].iloc[0] == ODD_ID
    assert list(result.to_pandas(["status", "ra"])) == ["status", "ra"]
    with pytest.raises(StellarDaskError, match="no column 'Mass'"):
        result.to_pandas("Mass")


def test_a_partial_result_is_read_only_when_asked(tmp_path):
    out = awkward_result(tmp_path)
    rows = make_incomplete(out)
    with pytest.raises(StellarDaskError, match="partial=True"):
        read_result(out)
    result = read_result(out, partial=True)
    assert (result.complete, len(result.to_pandas())) == (False, rows)
    assert "incomplete" in repr(result)
