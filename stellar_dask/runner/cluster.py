"""Choosing a job's workers. Dask is imported only if a cluster is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stellar_dask.callbacks import Say, quiet
from stellar_dask.catalogs.archive.credentials import login_hidden
from stellar_dask.runner.fork_server import start_fork_server
from stellar_dask.runner.settings import ClusterSettings
from stellar_dask.runner.workers import InProcess, Workers

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def open_workers(
    settings: ClusterSettings,
    say: Say = quiet,
    *,
    client: "Client | None" = None,
    is_small: bool = False,
) -> Iterator[Workers]:
    """Workers as `settings` say, or those of `client`, which is left open.

    Small work stays in this process unless the user has chosen a place for it.
    """
    if is_small and settings.is_automatic and client is None:
        threads = InProcess()
        try:
            yield threads
        finally:
            threads.pool.shutdown(cancel_futures=True)
        return

    with login_hidden():
        if client is None and not settings.is_remote:
            start_fork_server()
        from stellar_dask.runner.clients import open_client
        from stellar_dask.runner.dask_workers import DaskWorkers

        with open_client(settings, client) as (connected, kind):
            workers = DaskWorkers(connected, kind, settings.wait_seconds, say)
            say(f"Dashboard: {connected.dashboard_link or 'none'}")
            workers.wait_for_workers()
            if kind != "local":
                workers.check_versions()
            yield workers
