"""Workers as SLURM jobs, through dask-jobqueue."""

import getpass
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dask
from distributed import Security

from stellar_dask.errors import ClusterError, missing_extra
from stellar_dask.runner.cluster.settings import LOOPBACK, SlurmSettings

LOG_FOLDER = "slurm-logs"
JOB_NAME = "stellar-dask"
QUEUE_POLL_SECONDS = 10


@contextmanager
def slurm_cluster(settings: SlurmSettings) -> Iterator[Any]:
    if not (find_spec("dask_jobqueue") and find_spec("cryptography")):
        raise missing_extra("slurm", "Running on SLURM")
    if not shutil.which("sbatch"):
        raise ClusterError("sbatch is not on the PATH. Run this job on a SLURM node.")
    with _keys() as security, _start(settings, security) as cluster:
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


@contextmanager
def _keys() -> Iterator[Security]:
    """Other nodes must reach this scheduler, so it admits only holders of a key.

    Unless Dask is configured with keys, one is made for this run, private to this
    user, in the working directory, which the nodes share. `security=True` would
    leave its key files there.
    """
    if dask.config.get("distributed.comm.tls.ca-file"):
        yield Security(require_encryption=True)
        return
    made = Security.temporary()
    with tempfile.TemporaryDirectory(prefix=".dask-keys-", dir=os.curdir) as folder:
        # Relative paths, since dask-jobqueue does not quote them.
        cert, key = (Path(Path(folder).name, name) for name in ("cert.pem", "key.pem"))
        cert.write_text(made.tls_worker_cert)
        key.write_text(made.tls_worker_key)
        files = {"tls_ca_file": str(cert)}
        for role in ("client", "scheduler", "worker"):
            files |= {f"tls_{role}_cert": str(cert), f"tls_{role}_key": str(key)}
        yield Security(require_encryption=True, **files)


def _start(settings: SlurmSettings, security: Security) -> Any:
    from dask_jobqueue import SLURMCluster

    host = {"host": settings.host} if settings.host else {}
    worker_options = ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
    if settings.host == LOOPBACK:
        worker_options.append(f"--host={LOOPBACK}")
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
        security=security,
        scheduler_options={"dashboard_address": f"{LOOPBACK}:0"} | host,
    )


def _try_submission(script: str) -> None:
    """Jobs are submitted in the background, where a refusal would reach nobody."""
    trial = subprocess.run(
        ["sbatch", "--test-only"], input=script, capture_output=True, text=True
    )
    if trial.returncode:
        raise ClusterError(
            f"SLURM refuses the job: {' '.join(trial.stderr.split())}. Fix "
            "[cluster.slurm] in the job file."
        )


def _forget_ended_jobs(cluster: Any, closing: threading.Event) -> None:
    """Dask would count a pre-empted or timed-out job for ever, and never replace it."""
    # Not by name, which a directive can change; and in hidden partitions too.
    user = f"--user={getpass.getuser()}"
    command = ["squeue", "--noheader", "--all", "--format=%F", user]
    # A user's SQUEUE_PARTITION and the like would hide healthy jobs.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    while not closing.wait(QUEUE_POLL_SECONDS):
        # Taken first, since a job that is still being submitted is not listed.
        ids = {name: job.job_id for name, job in cluster.workers.copy().items()}
        queue = subprocess.run(command, capture_output=True, text=True, env=environment)
        if queue.returncode == 0:
            listed = queue.stdout.split()
            ended = [name for name, job in ids.items() if job and job not in listed]
            cluster.sync(cluster.scale_down, ended)
