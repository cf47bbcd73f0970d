"""How time and memory grow with the input."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.inputs import Inputs
from benchmarks.measure import (
    BIN,
    Command,
    Row,
    medians,
    ours,
    peak_megabytes,
    peaks_of,
    seconds,
    share_answered,
)

WORKER_LIMIT_MB = 1000
FLAT = 1.25  # What we accept as flat memory, for ten times the rows.
LONG_PLAN_CHUNKS = 10_000
ANSWERED_ROW_BYTES = 65


def memory(inputs: Inputs) -> Iterator[Row]:
    spectra = inputs.parquet(inputs.rows, "spectra")
    cases: dict[str, Command] = {
        "Parquet": [inputs.parquet(inputs.rows)],
        "Parquet with spectra, `--extra all`": [spectra, "--extra=all"],
        "CSV": [inputs.single_file(inputs.rows // 2, "csv")],
        "FITS": [inputs.single_file(inputs.rows // 2, "fits")],
        "ESA-like `.csv.gz`": [inputs.bulk()],
    }
    for name, given in cases.items():
        shutil.rmtree(inputs.out, ignore_errors=True)
        _, worker = peaks_of(ours("run", *given, "-o", inputs.out, "--workers=2"))
        yield Row(
            f"Peak of a worker, {name}", worker, "limit", WORKER_LIMIT_MB, 1, "MB"
        )


@contextmanager
def _started(command: Command) -> Iterator[psutil.Process]:
    quiet = subprocess.DEVNULL
    process = psutil.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


@contextmanager
def _cluster(
    inputs: Inputs, source: Path
) -> Iterator[tuple[Command, list[psutil.Process]]]:
    """A warm `dask scheduler` and two workers, and the command that runs on them."""
    file = inputs.scratch / "scheduler.json"
    file.unlink(missing_ok=True)
    shared = "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"
    place = f"--scheduler-file={file}"
    scheduler = BIN / "dask", "scheduler", "--port=0", place, *shared
    worker = BIN / "dask", "worker", "--nthreads=1", "--no-nanny", place, *shared
    with ExitStack() as stack:
        processes = [
            stack.enter_context(_started(c)) for c in (scheduler, worker, worker)
        ]
        time.sleep(5)
        small = inputs.row_groups(500_000, 125_000)
        seconds(
            ours("run", small, "-o", inputs.out, place, "--chunk-rows=1000"), inputs.out
        )
        shutil.rmtree(inputs.out)
        yield ours("run", source, "-o", inputs.out, place), processes


def growth(inputs: Inputs) -> Iterator[Row]:
    small, large = inputs.rows // 4, inputs.rows * 5 // 2
    found = []
    for rows in (small, large):
        with _cluster(inputs, inputs.parquet(rows)) as (command, processes):
            client, _ = peaks_of(command)
            scheduler, *workers = map(peak_megabytes, processes)
            [wall] = medians(inputs.repeats, partial(seconds, command, inputs.out))
        found.append((1e9 * wall / rows, max(workers), scheduler, client))
    names = (
        "Time per row",
        "Peak of a worker",
        "Peak of the scheduler",
        "Peak of the client",
    )
    for name, before, after in zip(names, *found, strict=True):
        most, unit = (1.15, "ns") if name == names[0] else (FLAT, "MB")
        yield Row(
            f"{name}, {large:,} rows", after, f"{small:,} rows", before, most, unit
        )


def long_plan(inputs: Inputs) -> Iterator[Row]:
    source = inputs.row_groups(LONG_PLAN_CHUNKS * 100, 100)
    with _cluster(inputs, source) as (command, (scheduler, *_)):
        before = sum(scheduler.cpu_times()[:2])
        started = time.perf_counter()
        with _started((*command, "--chunk-rows=100")) as client:
            while _is_running(client) and not any(inputs.out.glob("part-*")):
                time.sleep(0.02)
            waited = time.perf_counter() - started
            while _is_running(client):
                time.sleep(0.2)
            client_seconds = sum(client.cpu_times()[:2])
            if client.wait():
                raise SystemExit(f"{command} failed")
        scheduler_seconds = sum(scheduler.cpu_times()[:2]) - before
    yield Row(f"First part of {LONG_PLAN_CHUNKS:,} chunks", waited, "limit", 10, 1)
    each = [1000 * s / LONG_PLAN_CHUNKS for s in (client_seconds, scheduler_seconds)]
    yield Row("CPU for each chunk, client", each[0], "scheduler", each[1], None, "ms")


def _is_running(process: psutil.Process) -> bool:
    return process.status() != psutil.STATUS_ZOMBIE


def disk(inputs: Inputs) -> Iterator[Row]:
    for mix in ("answerable", "field"):
        rows = inputs.rows // 10
        source = inputs.parquet(rows, mix)
        seconds(ours("run", source, "-o", inputs.out), inputs.out)
        result, given = (
            sum(file.stat().st_size for file in folder.iterdir()) / rows
            for folder in (inputs.out, source)
        )
        yield Row(f"Result for each {mix} row", result, "input", given, None, "B")
        if mix == "answerable":
            each, most = result / share_answered(inputs.out), ANSWERED_ROW_BYTES
            yield Row("Result for each answered row", each, "limit", most, 1, "B")
