"""Starting or reaching a Dask cluster: local, a running scheduler, or SLURM."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT
from distributed.versions import VersionMismatchWarning

from stellar_dask.errors import ClusterError
from stellar_dask.runner.settings import LOOPBACK, ClusterSettings

WORKER_BYTES = 2**30
CONNECT_SECONDS = 15
ARCHIVE_LOGIN_PREFIX = "STELLAR_DASK_ARCHIVE_"


@contextmanager
def open_client(
    settings: ClusterSettings, client: Client | None
) -> Iterator[tuple[Client, str]]:
    """A connected client, and in a word what it is connected to."""
    with ExitStack() as stack:
        if client is not None:
            yield client, "client"
        elif settings.scheduler or settings.scheduler_file:
            yield stack.enter_context(_connect(settings)), "scheduler"
        else:
            if settings.slurm:
                from stellar_dask.runner.slurm import slurm_cluster

                kind, starting = "slurm", slurm_cluster(settings.slurm)
            else:
                kind, starting = "local", _local_cluster(settings.workers)
            stack.enter_context(_archive_login_hidden())
            cluster = stack.enter_context(starting)
            yield stack.enter_context(Client(cluster, set_as_default=False)), kind


def _connect(settings: ClusterSettings) -> Client:
    """TLS follows Dask's own configuration, as for any other client."""
    place = settings.scheduler or settings.scheduler_file
    if settings.scheduler_file and not os.path.isfile(settings.scheduler_file):
        raise ClusterError(
            f"{place}: no such scheduler file. Start `dask scheduler --scheduler-file` "
            "first."
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", VersionMismatchWarning)
            return Client(
                settings.scheduler,
                scheduler_file=settings.scheduler_file,
                timeout=min(settings.wait_seconds, CONNECT_SECONDS),
                set_as_default=False,
            )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot reach the scheduler at {place}: {str(error).rstrip('.')}. Check "
            "that it is running, its address, and Dask's TLS settings."
        ) from error


def machine_workers() -> int:
    """One for each core that this process may use, as far as memory allows."""
    return max(1, min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES))


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[LocalCluster]:
    config = {"distributed.worker.profile.enabled": False}
    with (
        dask.config.set(config),
        _main_module_hidden(),
        LocalCluster(
            n_workers=workers or machine_workers(),
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keep new workers from running the user's script, which may have no main guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _archive_login_hidden() -> Iterator[None]:
    """Workers and batch jobs inherit the environment, and have no use for a login."""
    names = [name for name in os.environ if name.startswith(ARCHIVE_LOGIN_PREFIX)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
