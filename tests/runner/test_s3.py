"""Inputs and results on moto's S3 server."""

import os

import pandas as pd
import pytest
import s3fs
from moto.server import ThreadedMotoServer

from tests.runner.support import assert_same_rows, catalogue, run
from tests.support import cli

SECRET = "moto-secret-4f1c"


@pytest.fixture(scope="module")
def store():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "moto",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        filesystem = s3fs.S3FileSystem(
            skip_instance_cache=True, use_listings_cache=False
        )
        s3fs.S3FileSystem.clear_instance_cache()  # One may know an earlier server.
        filesystem.mkdir("stars")
        yield filesystem
        filesystem.rm("stars", recursive=True)  # moto keeps it for the next server.
    server.stop()


def test_a_job_runs_resumes_and_is_replaced_on_s3(store, tmp_path):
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
    run(tmp_path / "in", tmp_path / "here")
    assert_same_rows(tmp_path / "copy", tmp_path / "here")
    assert SECRET not in (tmp_path / "copy/_provenance.json").read_text() + done.stderr

    run("s3://stars/in/a.parquet", "s3://stars/out", overwrite=True)
    assert len(pd.read_parquet("stars/out", filesystem=store)) == 3000
    assert len(store.find("stars/out")) == 2


def test_a_missing_bucket_is_a_short_error_and_is_not_created(store, tmp_path):
    stars = catalogue(tmp_path / "stars.csv", 5)
    done = cli("run", stars, "-o", "s3://absent/out", code=1)
    assert "s3://absent/out" in done.stderr
    assert not store.exists("absent")
