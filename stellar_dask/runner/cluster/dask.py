"""Running tasks through a Dask client: the model's broadcast, and bounded waits."""

from __future__ import annotations  # Older releases of Future take no subscript.

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin
from distributed.comm.core import CommClosedError

from stellar_dask import __version__
from stellar_dask.callbacks import Item, Log, Outcome
from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import Model, model_from_bytes
from stellar_dask.runner.cluster.executor import POLL_SECONDS, Workers, next_done
from stellar_dask.runner.cluster.worker import cache_model

# Enough to feed a large cluster and to make an adaptive one grow, while the
# scheduler's memory stays the same however long the plan is.
MOST_TASKS_IN_FLIGHT = 2048
# Dask itself lets a task lose three workers before it reports KilledWorker.
RESUBMISSIONS = 2
FETCH_SECONDS = 10
REMINDER_SECONDS = 15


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


class DaskWorkers(Workers):
    def __init__(
        self, client: Client, kind: str, wait_seconds: float, log: Log
    ) -> None:
        self.client = client
        self.kind = kind
        self.wait_seconds = wait_seconds
        self.log = log
        self.address = client.scheduler_info()["address"]

    def finishing(
        self,
        function: Callable[[Item], Outcome],
        items: Sequence[Item],
        on_lost: Callable[[Item], Outcome] | None = None,
    ) -> Iterator[tuple[int, Outcome]]:
        done: SimpleQueue[Future[Any]] = SimpleQueue()
        indexes: dict[Future[Any], int] = {}
        losses = Counter[int]()
        name = getattr(function, "func", function).__name__

        def submit(index: int) -> None:
            key = f"{name}-{secrets.token_hex(16)}"
            future = self.client.submit(
                _Call(function, items[index]), key=key, priority=-index
            )
            indexes[future] = index
            future.add_done_callback(done.put)

        submitted = 0
        try:
            with self._connected():
                while indexes or submitted < len(items):
                    if submitted < len(items) and len(indexes) < MOST_TASKS_IN_FLIGHT:
                        submit(submitted)
                        submitted += 1
                        if done.empty():
                            continue
                    future = next_done(done, self.wait_for_workers)
                    try:
                        yield indexes[future], future.result(timeout=FETCH_SECONDS)
                    except TimeoutError:  # Its worker died, so it is being run again.
                        self.wait_for_workers()
                        done.put(future)
                        continue
                    except KilledWorker as error:
                        index = indexes[future]
                        losses[index] += 1
                        if losses[index] <= RESUBMISSIONS:
                            submit(index)
                        elif on_lost:
                            yield index, on_lost(items[index])
                        else:
                            raise ClusterError(
                                "A task kept killing its workers. Read their logs; "
                                "they may need more memory."
                            ) from error
                    del indexes[future]
                    future.release()
        finally:
            for future in indexes:
                future.release()

    def wait_for_workers(self) -> None:
        started = time.monotonic()
        reminders = 0
        while not self._threads():
            waited = time.monotonic() - started
            if waited > self.wait_seconds:
                raise ClusterError(
                    f"No worker joined {self.address} in {self.wait_seconds:g} s. "
                    "Start some, or allow longer with --wait. Finished parts are kept."
                )
            if waited >= reminders * REMINDER_SECONDS:
                self.log(
                    f"Waiting for workers: {waited:.0f} of {self.wait_seconds:g} s"
                )
                reminders += 1
            time.sleep(POLL_SECONDS / 5)

    def _threads(self) -> dict[str, int]:
        with self._connected():
            if self.client.status != "running":
                raise CommClosedError
            return dict(self.client.sync(self.client.nthreads, callback_timeout=120))

    @contextmanager
    def _connected(self) -> Iterator[None]:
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

    @contextmanager
    def holding(self, model: Model, key: str) -> Iterator[None]:
        name = f"stellar-dask-model-{key}"
        # A worker that dies during the broadcast gets the model when it comes back.
        with self._connected(), suppress(CommClosedError):
            self.client.register_plugin(ModelPlugin(model.content, key), name=name)
        try:
            yield
        finally:
            if self.kind in ("scheduler", "client") and self.client.status == "running":
                with suppress(OSError, ValueError):
                    self.client.unregister_worker_plugin(name)

    def check_versions(self) -> None:
        def installed() -> str:  # Nested, so that it travels as code and not by name.
            try:
                import stellar_dask
            except ImportError:
                return "no stellar-dask"
            return f"stellar-dask {stellar_dask.__version__}"

        for worker, found in self._on_each(installed).items():
            if found != f"stellar-dask {__version__}":
                raise ClusterError(
                    f"Worker {worker} has {found}, but this is version {__version__}. "
                    "Install the same version on every worker."
                )

    def check(self, probe: Callable[[], None]) -> None:
        self._on_each(probe)

    def _on_each(self, function: Callable[[], Outcome]) -> dict[str, Outcome]:
        with self._connected():
            answers = self.client.run(function, on_error="return")
        # A worker that has just died is no fault; anything else is.
        answers = {w: a for w, a in answers.items() if not isinstance(a, OSError)}
        for answer in answers.values():
            if isinstance(answer, Exception):
                raise answer
        return answers

    def describe(self) -> dict[str, Any]:
        threads = self._threads()
        return {
            "kind": self.kind,
            "scheduler": self.address,
            "workers": len(threads),
            "threads": sum(threads.values()),
        }


class _Call:
    """Keeps Dask from searching a task's arguments for keys and collections."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function = function
        self.item = item

    def __call__(self) -> Any:
        return self.function(self.item)
