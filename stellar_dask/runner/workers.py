"""What a job asks of its workers, and the simplest ones: this process's threads."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue
from typing import Any

from stellar_dask.callbacks import Item, Outcome
from stellar_dask.inference.model import Model
from stellar_dask.runner.resident import resident

POLL_SECONDS = 0.5


def next_done(
    done: SimpleQueue[Item], while_idle: Callable[[], None] = lambda: None
) -> Item:
    """In short waits, since one without end could sleep through Ctrl-C."""
    while True:
        try:
            return done.get(timeout=POLL_SECONDS)
        except Empty:
            while_idle()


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
        """While open, `resident_model(key)` gives the model on every worker."""

    @abstractmethod
    def check(self, probe: Callable[[], None]) -> None:
        """Run `probe` on every other machine or process, raising what it raises."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The cluster, for the provenance."""

    def spread(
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
        return resident(model, key)

    def check(self, probe: Callable[[], None]) -> None:
        """There is no other process to check."""

    def describe(self) -> dict[str, Any]:
        return {"kind": "in_process", "workers": 1, "threads": self.threads}
