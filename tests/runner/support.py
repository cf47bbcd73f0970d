"""Simulated catalogues, jobs run in this process, and real Dask processes."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pandas as pd
import pyarrow.parquet as pq

from stellar_dask.runner.demo_catalogue import write_demo_catalogue
from stellar_dask.runner.job import make_job
from stellar_dask.runner.request import Observer
from stellar_dask.runner.run import run_job
from tests.support import BIN, COMMAND, assert_same_answers, require


def catalogue(path, rows, row_group_rows=None):
    """Write simulated stars, as Parquet or (gzipped) CSV by the path's ending."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_demo_catalogue(path, rows)
    table = pq.read_table(path)
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=row_group_rows)
    else:
        table.to_pandas().to_csv(path, index=False)
    return path


def run(inputs, output, overwrite=False, client=None, said=None, **settings):
    paths = inputs if isinstance(inputs, list) else [inputs]
    job = make_job({"inputs": list(map(str, paths)), "output": str(output)} | settings)
    observer = Observer() if said is None else Observer(said.append)
    return run_job(job, observer, overwrite=overwrite, client=client)


def provenance(folder):
    return json.loads((folder / "_provenance.json").read_text())


def snapshot(folder, pattern="**/*"):
    """Enough to tell whether any file was rewritten."""
    files = (path for path in folder.glob(pattern) if path.is_file())
    return {p.name: (p.stat().st_mtime_ns, p.stat().st_size) for p in files}


def assert_same_rows(left, right):
    frames = (pd.read_parquet(f).drop(columns="input_file") for f in (left, right))
    assert_same_answers(*frames)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def parts(folder):
    return sorted(folder.glob("part-*.parquet"))


@contextmanager
def process(*command, **options):
    """A process in its own group, which is killed afterwards."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    command = list(map(str, command))
    with subprocess.Popen(
        command, start_new_session=True, text=True, **options
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def background_run(*arguments, **options):
    return process(COMMAND, "run", *arguments, stderr=subprocess.PIPE, **options)


@contextmanager
def scheduler(folder, *options, **process_options):
    """`dask scheduler` on loopback. The process gains `.address` and `.file`."""
    file = folder / f"scheduler-{time.monotonic_ns()}.json"
    with process(
        *(BIN / "dask", "scheduler", "--host=127.0.0.1", "--port=0", "--no-dashboard"),
        *("--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}", *options),
        **process_options,
    ) as child:
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        child.address, child.file = json.loads(file.read_text())["address"], file
        yield child


def worker(address, *options, prefix=(), **process_options):
    return process(
        *(*prefix, BIN / "dask", "worker", address, "--host=127.0.0.1", "--nthreads=1"),
        *("--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0", *options),
        **process_options,
    )


def with_own_disk(folder, size="50m"):
    """A command prefix under which `folder` is a new, empty disk."""
    script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder))
    try:
        works = subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        works = False
    require(works, "needs Linux mount namespaces")
    return prefix
