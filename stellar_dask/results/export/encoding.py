"""What each one-file format provides."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import pyarrow as pa

# What a file says of the run that made it, under names that FITS allows.
Labels = dict[str, str | bool]


class Encoding(Protocol):
    """Turns tables into a file's bytes."""

    def encode(self, table: pa.Table) -> memoryview:
        """The bytes of these rows; safe to call from several threads."""

    def frame(self, encoded: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
        """The whole file, around its rows."""
