"""Running tasks through a Dask client: the model's broadcast, and bounded waits."""

from __future__ import annotations  # Older releases of Future take no subscript.

import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.comm.core import CommClosedError

from stellar_dask import __version__
from stellar_dask.callbacks import Item, Log, Outcome
from stellar_dask.errors import ClusterError
from stellar_dask.inference.model import Model
from stellar_dask.runner.cluster.executor import POLL_SECONDS, Workers, next_done
from stellar_dask.runner.cluster.liveness import Liveness, Request
from stellar_dask.runner.cluster.plugins import ModelPlugin, ModelSweeper, await_model

# Enough to feed a large cluster and to make an adaptive one grow, while the
# scheduler's memory stays the same however long the plan is.
MOST_TASKS_IN_FLIGHT = 2048
# Dask itself lets a task lose three workers before it reports KilledWorker.
RESUBMISSIONS = 2
FETCH_SECONDS = 2
FAREWELL_SECONDS = 3
REMINDER_SECONDS = 15


class DaskWorkers(Workers):
    def __init__(
        self, client: Client, kind: str, wait_seconds: float, log: Log
    ) -> None:
        self.client = client
        self.kind = kind
        self.wait_seconds = wait_seconds
        self.log = log
        self.liveness = Liveness(client, wait_seconds)
        self.address = self.liveness.address

    def finishing(
        self,
        function: Callable[[Item], Outcome],
        items: Sequence[Item],
        on_lost: Callable[[Item], Outcome] | None = None,
    ) -> Iterator[tuple[int, Outcome]]:
        done: SimpleQueue[Future[Any]] = SimpleQueue()
        waiting: dict[Future[Any], int] = {}
        # Kept to the end: a worker that looked idle would be given more tasks.
        stranded: list[Future[Any]] = []
        losses, slow = Counter[int](), Counter[int]()
        name = getattr(function, "func", function).__name__

        def submit(index: int) -> None:
            healthy = list(self.liveness.threads) if self.liveness.silent else None
            future = self.client.submit(
                _Call(function, items[index]),
                key=f"{name}-{secrets.token_hex(16)}",
                priority=-index,
                workers=healthy,
                allow_other_workers=bool(healthy),
            )
            waiting[future] = index
            future.add_done_callback(done.put)

        def rescue() -> None:
            # Not by evicting the worker, which may be busy with somebody else's task.
            self.wait_for_workers()
            keys = self.liveness.stranded_keys()
            for future in [future for future in waiting if future.key in keys]:
                stranded.append(future)
                submit(waiting.pop(future))

        submitted = 0
        try:
            with self.liveness.connected():
                while waiting or submitted < len(items):
                    if submitted < len(items) and len(waiting) < MOST_TASKS_IN_FLIGHT:
                        submit(submitted)
                        submitted += 1
                        if done.empty():
                            continue
                    future = next_done(done, rescue)
                    if future not in waiting:
                        continue
                    index = waiting[future]
                    try:
                        outcome = future.result(
                            timeout=FETCH_SECONDS * (1 + slow[index])
                        )
                    except TimeoutError:  # Its worker is dead, frozen or slow.
                        slow[index] += 1
                        rescue()
                        done.put(future)
                        continue
                    except KilledWorker as error:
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
                    else:
                        yield index, outcome
                    del waiting[future]
                    future.release()
        finally:
            for future in (*waiting, *stranded):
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
        known = self.liveness.silent
        self.liveness.call_roll()
        for worker in sorted(self.liveness.silent - known):
            self.log(
                f"Worker {worker} does not respond; its tasks will be rescheduled."
            )
        return self.liveness.threads

    def _broadcast(self, request: Request, workers: Collection[str]) -> Any:
        """The answer, or None once one of these workers has fallen silent."""
        with self.liveness.connected():
            answer = self.liveness.start(request)
            while not wait([answer], POLL_SECONDS).done:
                self._threads()
                if not self.liveness.silent.isdisjoint(workers):
                    return None
            # A worker that dies meanwhile is no fault.
            with suppress(CommClosedError):
                return answer.result()
        return None

    @contextmanager
    def holding(self, model: Model, key: str) -> Iterator[None]:
        client, name = self.client, f"stellar-dask-model-{key}"
        is_shared = self.kind in ("scheduler", "client")
        try:
            if is_shared:
                sweeper = ModelSweeper(name, client.id)
                self.liveness.ask(lambda: client.register_plugin(sweeper, name=name))
            register = partial(
                client.register_plugin, ModelPlugin(model.content, key), name=name
            )
            self._threads()
            if (
                self._broadcast(
                    register, {*self.liveness.threads, *self.liveness.silent}
                )
                is None
            ):
                # The scheduler has it, but has not heard back from every worker.
                self._on_each(partial(await_model, key))
            yield
        finally:
            if is_shared and client.status == "running":
                requests: list[Request] = [
                    lambda: client.unregister_worker_plugin(name),
                    lambda: client.unregister_scheduler_plugin(name),
                ]
                wait(map(self.liveness.start, requests), FAREWELL_SECONDS)

    def check_versions(self) -> None:
        def installed() -> str:  # Nested, so that it travels as code and not by name.
            try:
                import stellar_dask
            except ImportError:
                return "no stellar-dask"
            return f"stellar-dask {stellar_dask.__version__}"

        def compare(place: str, found: str) -> None:
            if found != f"stellar-dask {__version__}":
                raise ClusterError(
                    f"{place} has {found}, but this is version {__version__}. Install "
                    "the same version for the scheduler and every worker."
                )

        found = self.liveness.ask(lambda: self.client.run_on_scheduler(installed))
        compare(f"The scheduler at {self.address}", found)
        self.wait_for_workers()
        for worker, found in self._on_each(installed).items():
            compare(f"Worker {worker}", found)

    def check(self, probe: Callable[[], None]) -> None:
        self._on_each(probe)

    def _on_each(self, function: Callable[[], Any]) -> dict[str, Any]:
        answers = None
        while answers is None:
            self.wait_for_workers()
            workers = list(self.liveness.threads)
            run = partial(self.client.run, function, workers=workers, on_error="return")
            answers = self._broadcast(run, workers)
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
