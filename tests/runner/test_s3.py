"""Inputs and results on moto's S3 server."""

import json
import os

import pandas as pd
import pytest
from moto.server import DomainDispatcherApplication

from stellar_dask import storage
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


@pytest.fixture
def policy(store, tmp_path, monkeypatch):  # noqa: F811
    """Our keys may get, put, list and delete in `stars`; `open` is a public bucket."""
    store.mkdir("open")
    store.put(str(catalogue(tmp_path / "a.parquet", 300)), "open/gaia/a.parquet")
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": "*"}
    document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    store.call_s3("put_bucket_policy", Bucket="open", Policy=document)
    serve, refused = DomainDispatcherApplication.__call__, []

    def enforce(application, request, start):
        method, bucket = request["REQUEST_METHOD"], request["PATH_INFO"].split("/")[1]
        is_abort = method == "DELETE" and "uploadId" in request["QUERY_STRING"]
        if "HTTP_AUTHORIZATION" in request:
            is_allowed = bucket == "stars" and not is_abort
        else:
            is_allowed = bucket == "open" and method in ("GET", "HEAD")
        if is_allowed:
            return serve(application, request, start)
        refused.append(bucket)
        start("403 Forbidden", [])
        return [b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>"]

    with monkeypatch.context() as patch:
        patch.setattr(DomainDispatcherApplication, "__call__", enforce)
        yield refused
    store.rm("open", recursive=True)


def test_a_public_bucket_is_read_with_no_credentials(policy, tmp_path):
    environment = {k: v for k, v in os.environ.items() if "ACCESS_KEY" not in k}
    environment["HOME"] = str(tmp_path)
    assert environment["AWS_EC2_METADATA_DISABLED"] == "true"
    job = "run", "s3://open/gaia", "-o", tmp_path / "out", "--workers=1"
    cli(*job, env=environment)
    assert len(pd.read_parquet(tmp_path / "out")) == 300
    private = cli(
        "run", "s3://stars/in", "-o", tmp_path / "no", env=environment, code=1
    )
    assert "credentials" in private.stderr


def test_a_public_input_goes_to_a_private_bucket_with_four_permissions(policy):
    cli("run", "s3://open/gaia/*.parquet", "-o", "s3://stars/mine", "--workers=1")
    assert (
        run("s3://open/gaia", "s3://stars/mine", overwrite=True).provenance.rows == 300
    )
    assert set(policy) == {"open"}

    def fail_half_way():
        with storage.atomic_output("s3://stars/cut") as file:
            file.write(bytes(10))
            file.flush(force=True)
            raise KeyError

    with pytest.raises(KeyError):
        fail_half_way()
    assert not storage.Folder("s3://stars").has("cut")


def test_a_missing_bucket_is_a_short_error_and_is_not_created(store, tmp_path):  # noqa: F811
    stars = catalogue(tmp_path / "stars.csv", 5)
    done = cli("run", stars, "-o", "s3://absent/out", code=1)
    assert "s3://absent/out" in done.stderr
    assert not store.exists("absent")
