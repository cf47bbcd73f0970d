"""A fetch that a release stored must open whole in every later one."""

import pandas as pd

import stellar_dask
from tests.support import ROOT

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
