"""Separate `dask scheduler` and `dask worker` processes."""

import os
import shutil
import signal
import socket
from contextlib import contextmanager
from importlib.resources import files

import pytest
import trustme
from distributed import Client

from stellar_dask.callbacks import quiet
from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import load_model
from stellar_dask.runner.cluster import dask, liveness
from stellar_dask.runner.cluster.executor import open_workers
from stellar_dask.runner.cluster.settings import ClusterSettings
from stellar_dask.runner.job import make_job
from stellar_dask.runner.request import Observer
from stellar_dask.runner.run import run_job
from tests.runner.support import (
    assert_same_rows,
    background_run,
    catalogue,
    parts,
    provenance,
    run,
    scheduler,
    wait_until,
    with_own_disk,
    worker,
)
from tests.support import cli


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with scheduler(tmp_path_factory.mktemp("scheduler")) as started:
        yield started


@pytest.fixture
def client(head):
    with Client(head.address, set_as_default=False) as connected:
        wait_until(lambda: not connected.nthreads())
        yield connected


@pytest.fixture
def stars(tmp_path):
    return catalogue(tmp_path / "in/stars.parquet", 6000, 100)


def test_two_workers_score_with_a_model_file_that_they_cannot_see(
    head, client, stars, tmp_path
):
    (tmp_path / "models").mkdir()
    model = shutil.copy(
        files("stellar_dask.models") / "default.model", tmp_path / "models"
    )
    blind = with_own_disk(tmp_path / "models")
    with worker(head.address, prefix=blind), worker(head.address, prefix=blind):
        client.wait_for_workers(2, timeout=120)
        options = "--scheduler-file", head.file, "--model", model, "--chunk-rows=100"
        cli("run", stars, "-o", tmp_path / "out", *options)
        assert all(
            client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        )
        assert not our_plugins(client)
    run(stars, tmp_path / "here", chunk_rows=100)
    assert_same_rows(tmp_path / "out", tmp_path / "here")
    assert provenance(tmp_path / "out")["attempts"][0]["cluster"]["workers"] == 2


def test_a_late_worker_takes_over_from_a_dead_one(head, client, stars, tmp_path):
    out = tmp_path / "out"
    with background_run(
        stars, "-o", out, "--scheduler", head.address, "--chunk-rows=100"
    ) as job:
        assert "Dashboard" in job.stderr.readline()
        assert "Waiting for workers" in job.stderr.readline()
        with worker(head.address):
            wait_until(lambda: parts(out))
        assert len(parts(out)) < 60
        assert "Running (process" in cli("status", out).stdout
        assert "is busy" in cli("run", stars, "-o", out, code=1).stderr
        with worker(head.address):
            assert job.wait(120) == 0, job.stderr.read()
    run(stars, tmp_path / "here", chunk_rows=100)
    assert_same_rows(out, tmp_path / "here")


def test_tasks_are_small_and_native_pools_are_limited(head, client, stars, monkeypatch):
    sizes = []

    class Measured(dask._Call):
        def __reduce__(self):
            import cloudpickle

            sizes.append(len(cloudpickle.dumps((self.function, self.item))))
            return Measured.__base__, (self.function, self.item)

    def pool_sizes():
        from threadpoolctl import threadpool_info

        return {pool["num_threads"] for pool in threadpool_info()}

    monkeypatch.setattr(dask, "_Call", Measured)
    with worker(head.address, env=os.environ | {"OMP_NUM_THREADS": "2"}):
        run(stars, stars.parents[1] / "out", client=client, chunk_rows=3000)
        with open_workers(ClusterSettings(), client=client) as workers:
            with workers.holding(load_model(), "key"):
                assert list(client.run(pool_sizes).values()) == [{1}]
    assert 0 < max(sizes) < min(20_000, len(load_model().content) / 5)


@pytest.mark.parametrize("hidden", ["in", "results"])
def test_a_worker_with_its_own_disk_stops_the_run(
    head, client, stars, tmp_path, hidden
):
    (tmp_path / "results").mkdir()
    with worker(head.address, prefix=with_own_disk(tmp_path / hidden)):
        with pytest.raises(ClusterError, match=f"does not see the same .*/{hidden}/"):
            run(stars, tmp_path / "results/out", client=client)
    assert not list((tmp_path / "results").iterdir())


def test_a_late_worker_with_its_own_disk_cannot_strand_parts(
    head, client, stars, tmp_path
):
    out = tmp_path / "results/out"
    with background_run(
        stars, "-o", out, "--scheduler", head.address, "--chunk-rows=100"
    ) as job:
        with worker(head.address):
            wait_until(lambda: parts(out))
        with worker(head.address, prefix=with_own_disk(out.parent)):
            assert job.wait(120) == 1
        assert "does not see the same" in job.stderr.read()
    assert not provenance(out)["complete"]


def test_a_worker_of_another_version_is_refused(head, client, stars, tmp_path):
    (tmp_path / "stellar_dask.py").write_text("__version__ = '0.0.1'")
    with worker(head.address, env=os.environ | {"PYTHONPATH": str(tmp_path)}):
        with pytest.raises(ClusterError, match=r"has stellar-dask 0\.0\.1"):
            run(stars, tmp_path / "out", client=client)


def test_waiting_for_workers_is_bounded(head, client, stars, tmp_path):
    with pytest.raises(ClusterError, match=r"No worker joined .* in 0\.3 s"):
        run(
            stars,
            tmp_path / "out",
            cluster={"scheduler": head.address, "wait_seconds": 0.3},
        )


def test_an_absent_scheduler_is_a_short_error(stars, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        options = "--scheduler", address, "--wait=1"
        done = cli("run", stars, "-o", tmp_path / "out", *options, code=1)
    assert f"Cannot reach the scheduler at {address}" in done.stderr
    assert not (tmp_path / "out").exists()


def test_dasks_tls_settings_are_honoured(stars, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    pair = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    pair.write_to_path(tmp_path / "pair.pem")
    tls = "DASK_DISTRIBUTED__COMM__TLS__"
    env = os.environ | {f"{tls}CA_FILE": str(tmp_path / "ca.pem")}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        env[f"{tls}{role}__CERT"] = str(tmp_path / "pair.pem")
    with (
        scheduler(tmp_path, "--protocol=tls", env=env) as secure,
        worker(secure.address, "--protocol=tls", env=env),
    ):
        job = "run", stars, "-o", tmp_path / "out", "--scheduler", secure.address
        assert "TLS" in cli(*job, code=1).stderr
        cli(*job, env=env)
    cluster = provenance(tmp_path / "out")["attempts"][0]["cluster"]
    assert cluster["scheduler"].startswith("tls://")


def our_plugins(client):
    def names(dask_scheduler):
        return [*dask_scheduler.worker_plugins, *dask_scheduler.plugins]

    return [name for name in client.run_on_scheduler(names) if "stellar" in name]


def test_a_killed_client_leaves_no_model_behind(head, client, stars, tmp_path):
    job = stars, "-o", tmp_path / "out", "--scheduler", head.address, "--chunk-rows=100"
    with worker(head.address), background_run(*job) as killed:
        wait_until(lambda: parts(tmp_path / "out"))
        killed.send_signal(signal.SIGSTOP)
        assert our_plugins(client)
        killed.kill()
        wait_until(lambda: not our_plugins(client), 20)
        held = lambda dask_worker: " ".join(dask_worker.plugins)  # noqa: E731
        wait_until(lambda: "stellar" not in str(client.run(held)), 20)


def test_others_do_a_frozen_workers_tasks(head, client, stars, tmp_path, monkeypatch):
    monkeypatch.setattr(liveness, "WORKER_SILENCE_SECONDS", 1.5)
    monkeypatch.setattr(dask, "FAREWELL_SECONDS", 0.5)
    with worker(head.address), worker(head.address) as frozen:
        client.wait_for_workers(2, timeout=120)

        @contextmanager
        def freezing(noun):
            yield lambda done, total: done and frozen.send_signal(signal.SIGSTOP)

        # It freezes during the first run, and is frozen from the start of the second.
        for name in ("during", "before"):
            said, out = [], tmp_path / name
            job = make_job(
                {"inputs": [str(stars)], "output": str(out), "chunk_rows": 300}
            )
            run_job(job, Observer(said.append, freezing), client=client)
            assert any("does not respond" in line for line in said)
        assert not our_plugins(client)
    run(stars, tmp_path / "here", chunk_rows=300)
    for name in ("during", "before"):
        assert_same_rows(tmp_path / name, tmp_path / "here")


def test_a_frozen_scheduler_ends_the_run(stars, tmp_path, monkeypatch):
    monkeypatch.setattr(liveness, "SCHEDULER_SILENCE_SECONDS", (3, 3))
    monkeypatch.setattr(dask, "FAREWELL_SECONDS", 0.5)
    with scheduler(tmp_path) as frozen, worker(frozen.address):
        job = stars, "--scheduler", frozen.address, "--chunk-rows=100"
        with background_run(*job, "-o", tmp_path / "a") as signalled:
            wait_until(lambda: parts(tmp_path / "a"))
            signalled.send_signal(signal.SIGSTOP)

            @contextmanager
            def freezing(noun):
                frozen.send_signal(signal.SIGSTOP)
                signalled.terminate()
                signalled.send_signal(signal.SIGCONT)
                yield quiet

            settings = {"inputs": [str(stars)], "output": str(tmp_path / "b")}
            settings["cluster"] = {"scheduler": frozen.address}
            with pytest.raises(ClusterError, match="Lost the scheduler"):
                run_job(make_job(settings), Observer(progress=freezing))
            late = cli(
                "run", *job, "-o", tmp_path / "c", "--wait=1", code=1, timeout=60
            )
            assert "Cannot reach the scheduler" in late.stderr
            assert signalled.wait(40) == 128 + signal.SIGTERM
            assert "Traceback" not in signalled.stderr.read()


def test_a_scheduler_without_the_package_is_named(stars, tmp_path):
    (tmp_path / "stellar_dask.py").write_text("raise ModuleNotFoundError")
    with scheduler(tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as bare:
        with pytest.raises(ClusterError, match=r"The scheduler .* has no stellar-dask"):
            run(stars, tmp_path / "out", cluster={"scheduler": bare.address})
