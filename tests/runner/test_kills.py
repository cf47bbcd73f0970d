"""Signals at awkward moments. Set KILL_ROUNDS for a longer trial."""

import gzip
import os
import random
import signal
import time

import psutil
import pytest

from tests.runner.support import (
    assert_same_rows,
    background_run,
    catalogue,
    parts,
    run,
    scheduler,
    snapshot,
    wait_until,
    worker,
)
from tests.support import cli

CHUNKS, CHUNK_ROWS = 150, 500
VICTIMS = ("worker", "scheduler", "client")


@pytest.fixture(scope="module")
def stars(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills")
    path = catalogue(folder / "stars.parquet", CHUNKS * CHUNK_ROWS, CHUNK_ROWS)
    run(path, folder / "undisturbed", chunk_rows=CHUNK_ROWS)
    return path


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_ROUNDS", "3"))))
def test_sigkill_then_a_rerun_gives_the_undisturbed_rows(stars, tmp_path, seed):
    chance, out, victim = random.Random(seed), tmp_path / "out", VICTIMS[seed % 3]
    job = stars, "-o", out, f"--chunk-rows={CHUNK_ROWS}"
    with (
        scheduler(tmp_path) as head,
        worker(head.address) as first,
        worker(head.address),
        background_run(*job, "--scheduler", head.address) as client,
    ):
        # From the moment that the folder is taken to the last few parts.
        moment = max(0, chance.randrange(-CHUNKS // 4, CHUNKS - 5))
        wait_until(lambda: out.exists() and len(parts(out)) >= moment)
        time.sleep(chance.uniform(0, 0.01 if moment else 1.5))
        {"worker": first, "scheduler": head, "client": client}[victim].kill()
        code, log = client.wait(120), client.stderr.read()
        assert "Traceback" not in log, log
        assert code == 0 or victim != "worker", log
        assert code == 0 or (out / "INCOMPLETE.parquet").exists() or not moment
        place = () if victim == "scheduler" else ("--scheduler", head.address)
        cli("run", *job, *place)
    cli("verify", out)
    assert_same_rows(out, stars.with_name("undisturbed"))


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)]
)
def test_a_signal_stops_a_local_cluster_cleanly(stars, tmp_path, number, send):
    out = tmp_path / "out"
    job = stars, "-o", out, f"--chunk-rows={CHUNK_ROWS}", "--workers=2"
    with background_run(*job) as client:
        wait_until(lambda: parts(out))
        children = psutil.Process(client.pid).children(recursive=True)
        send(client.pid, number)
        code, log = client.wait(60), client.stderr.read()
        assert code == 128 + number, log
        assert "Traceback" not in log, log
        wait_until(lambda: not any(map(_is_alive, children)), 20)
    assert (out / "INCOMPLETE.parquet").exists()
    assert not list(out.glob("_lock*"))
    kept = snapshot(out, "part-*")
    run(stars, out, chunk_rows=CHUNK_ROWS)
    assert kept.items() < snapshot(out, "part-*").items()
    assert_same_rows(out, stars.with_name("undisturbed"))


def test_a_signal_stops_a_long_task_in_this_process(tmp_path):
    stars, out = tmp_path / "stars.csv.gz", tmp_path / "out"
    million = gzip.compress(b"5772,1\n" * 1_000_000)
    stars.write_bytes(gzip.compress(b"teff,luminosity\n") + 30 * million)
    with background_run(stars, "-o", out) as client:
        wait_until(lambda: list(out.glob(".part-*")))
        client.send_signal(signal.SIGINT)
        assert client.wait(60) == 130
        assert "Traceback" not in client.stderr.read()
    assert not list(out.glob("*part-*"))
    assert (out / "INCOMPLETE.parquet").exists()


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
