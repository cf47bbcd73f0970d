"""Inputs and results on moto's S3 server."""

import pandas as pd

from tests.object_store import SECRET, store  # noqa: F401
from tests.runner.support import assert_same_rows, catalogue, run
from tests.support import cli


def test_a_job_runs_resumes_and_is_replaced_on_s3(store, tmp_path):  # noqa: F811
    for name in ("a.parquet", "b.csv", "c.csv.gz"):
        store.put(
            str(catalogue(tmp_path / "in" / name, 3000, 1000)), f"stars/in/{name}"
        )
    whole = store.cat("stars/in/c.csv.gz")
    store.pipe("stars/in/c.csv.gz", whole[:-500])
    job = "run", "s3://stars/in", "-o", "s3://stars/out", "--chunk-rows=1000"
    done = cli(*job, "--workers=2", code=3)
    assert "s3://stars/in/c.csv.gz" in done.stderr
    assert store.exists("stars/out/INCOMPLETE.parquet")
    store.pipe("stars/in/c.csv.gz", whole)
    assert "Resuming: 6,000" in cli(*job).stderr
    assert "9,000 rows" in cli("verify", "s3://stars/out").stdout
    store.get("stars/out/", str(tmp_path / "copy"), recursive=True)
    run(tmp_path / "in", tmp_path / "here", chunk_rows=1000)
    assert_same_rows(tmp_path / "copy", tmp_path / "here")
    assert SECRET not in (tmp_path / "copy/_provenance.json").read_text() + done.stderr

    run("s3://stars/in/a.parquet", "s3://stars/out", overwrite=True)
    assert len(pd.read_parquet("stars/out", filesystem=store)) == 3000
    assert len(store.find("stars/out")) == 2


def test_a_missing_bucket_is_a_short_error_and_is_not_created(store, tmp_path):  # noqa: F811
    stars = catalogue(tmp_path / "stars.csv", 5)
    done = cli("run", stars, "-o", "s3://absent/out", code=1)
    assert "s3://absent/out" in done.stderr
    assert not store.exists("absent")
