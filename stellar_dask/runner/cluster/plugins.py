"""The model's broadcast to workers, which lasts no longer than the job's client."""

import asyncio
from contextlib import ExitStack, suppress

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin

from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import model_from_bytes
from stellar_dask.runner.cluster.worker import cache_model, cached_model


class ModelPlugin(WorkerPlugin):
    """Carries the file's bytes, so a worker need not see the file."""

    def __init__(self, content: bytes, key: str) -> None:
        self.content = content
        self.key = key

    def setup(self, worker: Worker) -> None:
        self.held = ExitStack()
        model = model_from_bytes(self.content, "the broadcast model")
        self.held.enter_context(cache_model(model, self.key))

    def teardown(self, worker: Worker) -> None:
        self.held.close()


async def await_model(key: str) -> None:
    """On a worker: give the plugin some time to arrive."""
    for _ in range(100):
        with suppress(ClusterError):
            cached_model(key)
            return
        await asyncio.sleep(0.1)


class ModelSweeper(SchedulerPlugin):
    """Withdraws the worker plugin of its own name if the client dies.

    Dask would hand it to every later worker, and one without our package cannot start.
    """

    def __init__(self, name: str, client_id: str) -> None:
        self.name = name
        self.client_id = client_id

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client_id:
            self.sweeping = asyncio.ensure_future(self._sweep(scheduler))

    async def _sweep(self, scheduler: Scheduler) -> None:
        scheduler.remove_plugin(self.name)
        with suppress(OSError, ValueError):  # A dead worker, or no plugin yet.
            await scheduler.unregister_worker_plugin(None, self.name)
