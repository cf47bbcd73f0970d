"""Workers as SLURM jobs, through dask-jobqueue."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import dask
from distributed import Security, SpecCluster

from stellar_dask.errors import ClusterError, missing_extra
from stellar_dask.runner.settings import LOOPBACK, SlurmSettings

LOG_FOLDER = "slurm-logs"


@contextmanager
def slurm_cluster(settings: SlurmSettings) -> Iterator[SpecCluster]:
    if not (find_spec("dask_jobqueue") and find_spec("cryptography")):
        raise missing_extra("slurm", "Running on SLURM")
    if not shutil.which("sbatch"):
        raise ClusterError("sbatch is not on the PATH. Run this job on a SLURM node.")
    # Other nodes must reach this scheduler, so it admits only holders of a key. Unless
    # Dask is configured with keys, they are made for this run, private to this user,
    # in the working directory, which the nodes share.
    has_keys = dask.config.get("distributed.comm.tls.ca-file")
    with tempfile.TemporaryDirectory(prefix=".dask-keys-", dir=os.getcwd()) as keys:
        security = Security(require_encryption=True) if has_keys else True
        with _start(settings, security, keys) as cluster:
            # An adaptive cluster replaces pre-empted jobs, so a fixed one adapts too.
            most = settings.max_jobs or settings.jobs
            _submit_first(cluster)
            cluster.adapt(minimum_jobs=settings.jobs, maximum_jobs=most)
            yield cluster


def _start(
    settings: SlurmSettings, security: Security | bool, keys: str
) -> SpecCluster:
    from dask_jobqueue import SLURMCluster

    host = {"host": settings.host} if settings.host else {}
    cluster: SpecCluster = SLURMCluster(
        cores=settings.cores,
        processes=settings.cores,
        memory=settings.memory,
        walltime=settings.walltime,
        queue=settings.queue,
        account=settings.account,
        interface=settings.interface,
        job_name="stellar-dask",
        job_extra_directives=list(settings.directives),
        job_script_prologue=list(settings.prologue),
        python=shlex.quote(sys.executable),
        worker_extra_args=["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
        + ([f"--host={LOOPBACK}"] if settings.host == LOOPBACK else []),
        log_directory=LOG_FOLDER,
        security=security,
        shared_temp_directory=Path(keys).name,
        scheduler_options={"dashboard_address": f"{LOOPBACK}:0"} | host,
    )
    return cluster


def _submit_first(cluster: SpecCluster) -> None:
    """Submit one job in the foreground, so that SLURM's refusal reaches the user."""
    try:
        cluster.scale(jobs=1)  # type: ignore[call-arg]
        cluster.sync(cluster._correct_state)
    except RuntimeError as error:
        reason = str(error).rpartition("stderr:")[2].strip()
        raise ClusterError(
            f"SLURM refused the job: {reason} Mend [cluster.slurm] in the job file."
        ) from error
