"""Choosing a job's workers: this process's threads, or else a Dask cluster."""

import multiprocessing
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from stellar_dask.archive.settings import login_hidden
from stellar_dask.callbacks import Item, Log, Outcome, quiet
from stellar_dask.inference.model import Model
from stellar_dask.runner.cluster.settings import ClusterSettings
from stellar_dask.runner.cluster.worker import cache_model

POLL_SECONDS = 0.5

if TYPE_CHECKING:
    from distributed import Client


class Workers(ABC):
    @abstractmethod
    def finishing(
        self,
        function: Callable[[Item], Outcome],
        items: Sequence[Item],
        on_lost: Callable[[Item], Outcome] | None = None,
    ) -> Iterator[tuple[int, Outcome]]:
        """Each item's index and outcome, as it finishes.

        `on_lost` gives the outcome of an item that keeps killing its workers.
        """

    @abstractmethod
    def holding(self, model: Model, key: str) -> AbstractContextManager[None]:
        """While open, `cached_model(key)` gives the model on every worker."""

    @abstractmethod
    def check(self, probe: Callable[[], None]) -> None:
        """Run `probe` on every other machine or process, raising what it raises."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The cluster, for the provenance."""

    def map_tasks(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], /
    ) -> Iterator[Outcome]:
        """Like the built-in `map`."""
        early: dict[int, Outcome] = {}
        due = 0
        for index, outcome in self.finishing(function, items):
            early[index] = outcome
            while due in early:
                yield early.pop(due)
                due += 1


class InProcess(Workers):
    """Threads: NumPy and Arrow release the interpreter lock, and nothing must start."""

    def __init__(self) -> None:
        self.threads = min(os.cpu_count() or 1, 4)
        self.pool = ThreadPoolExecutor(self.threads)

    def finishing(
        self,
        function: Callable[[Item], Outcome],
        items: Sequence[Item],
        on_lost: Callable[[Item], Outcome] | None = None,
    ) -> Iterator[tuple[int, Outcome]]:
        indexes = {self.pool.submit(function, item): i for i, item in enumerate(items)}
        done: SimpleQueue[Future[Outcome]] = SimpleQueue()
        for future in indexes:
            future.add_done_callback(done.put)
        while indexes:
            future = next_done(done)
            yield indexes.pop(future), future.result()

    def holding(self, model: Model, key: str) -> AbstractContextManager[None]:
        return cache_model(model, key)

    def check(self, probe: Callable[[], None]) -> None:
        """There is no other process to check."""

    def describe(self) -> dict[str, Any]:
        return {"kind": "in_process", "workers": 1, "threads": self.threads}


@contextmanager
def open_workers(
    settings: ClusterSettings,
    log: Log = quiet,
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
        from stellar_dask.runner.cluster.client import open_client
        from stellar_dask.runner.cluster.dask import DaskWorkers

        with open_client(settings, client) as (connected, kind):
            workers = DaskWorkers(connected, kind, settings.wait_seconds, log)
            log(f"Dashboard: {connected.dashboard_link or 'none'}")
            if kind != "local":
                workers.check_versions()
            workers.wait_for_workers()
            yield workers


def start_method() -> str:
    """A fork server is the whole program's, so only the program may choose one."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return "forkserver" if chosen == "forkserver" else "spawn"


def start_fork_server() -> None:
    """If there is to be one, it imports for the workers while we import Dask."""
    if start_method() == "forkserver":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["stellar_dask.runner.cluster.preload"])
        forkserver.ensure_running()


def next_done(
    done: SimpleQueue[Item], while_idle: Callable[[], None] = lambda: None
) -> Item:
    """In short waits, since one without end could sleep through Ctrl-C."""
    while True:
        try:
            return done.get(timeout=POLL_SECONDS)
        except Empty:
            while_idle()
