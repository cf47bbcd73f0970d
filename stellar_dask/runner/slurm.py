"""Workers as SLURM jobs, through dask-jobqueue."""

import getpass
import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import dask
from distributed import Security

from stellar_dask.errors import ClusterError, missing_extra
from stellar_dask.runner.settings import LOOPBACK, SlurmSettings

LOG_FOLDER = "slurm-logs"
JOB_NAME = "stellar-dask"
QUEUE_POLL_SECONDS = 10


@contextmanager
def slurm_cluster(settings: SlurmSettings) -> Iterator[Any]:
    if not (find_spec("dask_jobqueue") and find_spec("cryptography")):
        raise missing_extra("slurm", "Running on SLURM")
    if not shutil.which("sbatch"):
        raise ClusterError("sbatch is not on the PATH. Run this job on a SLURM node.")
    with _start(settings) as cluster:
        _try_submission(cluster.job_script())
        # A fixed cluster adapts too, between equal bounds, to replace ended jobs.
        most = settings.max_jobs or settings.jobs
        cluster.adapt(minimum_jobs=settings.jobs, maximum_jobs=most)
        closing = threading.Event()
        watcher = threading.Thread(target=_forget_ended_jobs, args=(cluster, closing))
        watcher.start()
        try:
            yield cluster
        finally:
            closing.set()
            watcher.join()


def _start(settings: SlurmSettings) -> Any:
    from dask_jobqueue import SLURMCluster

    host = {"host": settings.host} if settings.host else {}
    worker_options = ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
    if settings.host == LOOPBACK:
        worker_options.append(f"--host={LOOPBACK}")
    # Other nodes must reach this scheduler, so it admits only holders of a key. Unless
    # Dask is configured with keys, they are made for this run, private to this user,
    # in the working directory, which the nodes share.
    has_keys = dask.config.get("distributed.comm.tls.ca-file")
    return SLURMCluster(
        cores=settings.cores,
        processes=settings.cores,
        memory=settings.memory,
        walltime=settings.walltime,
        queue=settings.queue,
        account=settings.account,
        interface=settings.interface,
        job_name=JOB_NAME,
        job_extra_directives=list(settings.directives),
        job_script_prologue=list(settings.prologue),
        python=shlex.quote(sys.executable),
        worker_extra_args=worker_options,
        log_directory=LOG_FOLDER,
        security=Security(require_encryption=True) if has_keys else True,
        shared_temp_directory=os.curdir,
        scheduler_options={"dashboard_address": f"{LOOPBACK}:0"} | host,
    )


def _try_submission(script: str) -> None:
    """Jobs are submitted in the background, where a refusal would reach nobody."""
    trial = subprocess.run(
        ["sbatch", "--test-only"], input=script, capture_output=True, text=True
    )
    if trial.returncode:
        raise ClusterError(
            f"SLURM refuses the job: {' '.join(trial.stderr.split())}. Mend "
            "[cluster.slurm] in the job file."
        )


def _forget_ended_jobs(cluster: Any, closing: threading.Event) -> None:
    """Dask would count a pre-empted or timed-out job for ever, and never replace it."""
    ours = f"--user={getpass.getuser()}", f"--name={JOB_NAME}"
    while not closing.wait(QUEUE_POLL_SECONDS):
        jobs = cluster.workers.copy()
        queue = subprocess.run(
            ["squeue", "--noheader", "--format=%i", *ours],
            capture_output=True,
            text=True,
        )
        if queue.returncode == 0:
            listed = queue.stdout.split()
            ended = [name for name, job in jobs.items() if job.job_id not in listed]
            cluster.sync(cluster.scale_down, ended)
