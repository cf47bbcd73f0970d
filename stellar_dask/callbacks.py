"""What lower layers are handed, so that they need neither print nor import Dask."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

Log = Callable[[str], None]
OnProgress = Callable[[int, int], None]  # With how many are done, and the total.

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class MapFunction(Protocol):
    """The built-in `map`, or a cluster's: how lower layers use workers without Dask."""

    def __call__(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], /
    ) -> Iterable[Outcome]: ...


def quiet(*_: object) -> None:
    """The default for callbacks that tell the user something."""
