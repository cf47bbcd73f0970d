"""Asking a scheduler with a deadline, and knowing which of its workers still answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from distributed import Client
from distributed.comm.core import CommClosedError

from stellar_dask.errors import ClusterError

# A worker's heartbeats come twice a second, or each few seconds in a large cluster.
WORKER_SILENCE_SECONDS = 20.0
# The scheduler gets as long as --wait, within these limits.
SCHEDULER_SILENCE_SECONDS = 10.0, 60.0

Request = Callable[[], Awaitable[Any]]


class Liveness:
    """Dask's own calls wait for ever on a process that is frozen or cut off."""

    def __init__(self, client: Client, wait_seconds: float) -> None:
        self.client = client
        self.scheduler: Any = client.scheduler
        self.address = str(getattr(self.scheduler, "address", "its address"))
        least, most = SCHEDULER_SILENCE_SECONDS
        self.deadline_seconds = min(max(wait_seconds, least), most)
        self.threads: dict[str, int] = {}  # Of each worker that answers.
        self.silent: set[str] = set()
        self._heard: dict[str, tuple[float, float]] = {}

    def start(self, request: Request) -> "Future[Any]":
        """On the client's event loop, where its methods give awaitables."""

        async def call() -> Any:
            return await request()

        loop: Any = self.client.loop
        return asyncio.run_coroutine_threadsafe(call(), loop.asyncio_loop)

    def ask(self, request: Request) -> Any:
        """For what the scheduler can answer without its workers."""
        with self.connected():
            if self.client.status != "running":
                raise CommClosedError
            return self.start(request).result(self.deadline_seconds)

    def call_roll(self) -> None:
        """Watch for heartbeats to change, since two hosts' clocks may disagree."""
        workers = self.ask(lambda: self.scheduler.identity(n_workers=-1))["workers"]
        now, before, self._heard = time.monotonic(), self._heard, {}
        for address, worker in workers.items():
            beat, since = before.get(address, (None, now))
            latest = worker["last_seen"]
            self._heard[address] = latest, since if latest == beat else now
        self.silent = {
            address
            for address, (_, since) in self._heard.items()
            if now - since > WORKER_SILENCE_SECONDS
        }
        self.threads = {
            a: worker["nthreads"]
            for a, worker in workers.items()
            if a not in self.silent
        }

    def stranded_keys(self) -> set[str]:
        """The tasks that silent workers were given, or whose outcomes they hold."""
        if not (workers := list(self.silent)):
            return set()
        given = self.ask(lambda: self.scheduler.processing())
        held = self.ask(lambda: self.scheduler.has_what(workers=workers))
        return {key for w in workers for key in (*given.get(w, ()), *held.get(w, ()))}

    @contextmanager
    def connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_lost = isinstance(error, CommClosedError | CancelledError | TimeoutError)
            if not is_lost and self.client.status == "running":
                raise
            raise ClusterError(
                f"Lost the scheduler at {self.address}. Finished parts are kept: run "
                "the same command again once it is back."
            ) from error
