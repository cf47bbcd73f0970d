"""Exports and reports from and to moto's S3 server."""

import io

import pandas as pd
from astropy.table import Table

import stellar_dask
from tests.object_store import store  # noqa: F401
from tests.runner.support import catalogue, run
from tests.support import command


def test_every_kind_of_output_reaches_s3(store, tmp_path):  # noqa: F811
    out = "s3://stars/scored"
    run(catalogue(tmp_path / "in.parquet", 3000, 1000), out, chunk_rows=1000)
    command("export", out, "s3://stars/stars.fits")
    assert len(Table.read(io.BytesIO(store.cat("stars/stars.fits")))) == 3000
    for _ in range(2):
        command("export", out, "s3://stars/sky", "--format=hats", "--overwrite")
    assert b"hats_nrows=3000" in store.cat("stars/sky/hats.properties")
    tiles = pd.read_parquet("stars/sky/dataset", filesystem=store)
    assert sorted(tiles["source_id"]) == list(range(3000))
    command("report", out)
    assert b"3,000" in store.cat("stars/scored/_report.html")
    assert len(stellar_dask.read_result(out).to_pandas()) == 3000
    assert not [name for name in store.find("stars") if "building" in name]
