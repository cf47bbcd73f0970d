"""Starting or reaching a Dask cluster: local, a running scheduler, or SLURM."""

import gc
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from types import ModuleType

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from stellar_dask.errors import ClusterError
from stellar_dask.runner.cluster.executor import start_method
from stellar_dask.runner.cluster.settings import LOOPBACK, ClusterSettings

WORKER_BYTES = 2**30
CONNECT_SECONDS = 15
CONNECT_GRACE_SECONDS = 5
CLOSE_SECONDS = 2


@contextmanager
def open_client(
    settings: ClusterSettings, client: Client | None
) -> Iterator[tuple[Client, str]]:
    """A connected client, and in a word what it is connected to."""
    if client is not None:
        yield client, "client"
        return
    with ExitStack() as stack:
        if settings.scheduler or settings.scheduler_file:
            kind, client = "scheduler", _connect(settings)
        else:
            if settings.slurm:
                from stellar_dask.runner.cluster.slurm import slurm_cluster

                kind, starting = "slurm", slurm_cluster(settings.slurm)
            else:
                kind, starting = "local", _local_cluster(settings.workers)
            # Our own worker is restarted if it freezes, which may be the only one.
            stack.enter_context(
                dask.config.set({"distributed.scheduler.worker-ttl": "60s"})
            )
            client = Client(stack.enter_context(starting), set_as_default=False)
        try:
            yield client, kind
        finally:
            with suppress(OSError):  # A lost scheduler never answers.
                client.close(timeout=CLOSE_SECONDS)


def _connect(settings: ClusterSettings) -> Client:
    """TLS follows Dask's own configuration, as for any other client."""
    place = settings.scheduler or settings.scheduler_file
    if settings.scheduler_file and not os.path.isfile(settings.scheduler_file):
        raise ClusterError(
            f"{place}: no such scheduler file. Start `dask scheduler --scheduler-file` "
            "first."
        )
    seconds = min(settings.wait_seconds, CONNECT_SECONDS)
    outcomes: SimpleQueue[Client | str] = SimpleQueue()

    def connect() -> None:
        try:
            outcomes.put(
                Client(
                    settings.scheduler,
                    scheduler_file=settings.scheduler_file,
                    timeout=seconds,
                    set_as_default=False,
                )
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            outcomes.put(str(error).rstrip("."))

    # Dask's timeout leaves out the handshake, which a frozen scheduler never answers.
    thread = threading.Thread(target=connect, daemon=True)
    thread.start()
    thread.join(seconds + CONNECT_GRACE_SECONDS)
    outcome = "it does not respond" if outcomes.empty() else outcomes.get()
    if isinstance(outcome, Client):
        return outcome
    gc.collect()  # The half-made client hangs if it is left to close at exit.
    raise ClusterError(
        f"Cannot reach the scheduler at {place}: {outcome}. Check that it is running, "
        "its address, and Dask's TLS settings."
    )


def machine_workers() -> int:
    """One for each core that this process may use, as far as memory allows."""
    return max(1, min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES))


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[LocalCluster]:
    is_verbose = logging.getLogger("stellar_dask").isEnabledFor(logging.DEBUG)
    config = {
        "distributed.worker.profile.enabled": False,
        "distributed.worker.multiprocessing-method": start_method(),
        # Idle polling would take a twentieth of a two-core machine.
        "distributed.admin.tick.interval": "500ms",
        "distributed.admin.system-monitor.interval": "2s",
        "distributed.worker.memory.monitor-interval": "500ms",
    }
    with (
        dask.config.set(config),
        _main_module_hidden(),
        LocalCluster(
            n_workers=workers or machine_workers(),
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            silence_logs=logging.INFO if is_verbose else logging.CRITICAL,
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
