"""Where parts go, and how a worker commits one with its receipt."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import BinaryIO, Self

import numpy as np

from stellar_dask.batches import Estimates
from stellar_dask.schema import Flag, StarType, Status
from stellar_dask.storage import Folder, atomic_output

PART_NAME = re.compile(r"part-\d{6}-\d{6}\.parquet")
MOST_FILES = 1_000_000
REPORT_NAME = "_report.html"


@dataclass(frozen=True)
class Span:
    """The rows that one piece of one input gave. `file` indexes the run's inputs."""

    file: int
    piece: int
    first_row: int
    rows: int


@dataclass(frozen=True)
class Counts:
    """Rows by status, by type and by flag. Absent words count zero."""

    status: dict[str, int] = field(default_factory=dict)
    star_type: dict[str, int] = field(default_factory=dict)
    flags: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, estimates: Estimates) -> Self:
        flags = estimates.flags
        present = Flag(int(np.bitwise_or.reduce(flags)))
        return cls(
            _count_words(estimates.status, Status),
            _count_words(estimates.star_type, StarType),
            {f.word: int(np.count_nonzero(flags & f.value)) for f in present},
        )

    @classmethod
    def total(cls, counts: Iterable[Self]) -> Self:
        status, star_type, flags = Counter[str](), Counter[str](), Counter[str]()
        for count in counts:
            status.update(count.status)
            star_type.update(count.star_type)
            flags.update(count.flags)
        return cls(*(dict(tally.most_common()) for tally in (status, star_type, flags)))


@dataclass(frozen=True)
class Receipt:
    name: str
    rows: int
    size_bytes: int
    sha256: str
    spans: tuple[Span, ...]
    counts: Counts


def part_name(file: int, piece: int) -> str:
    """Named for its first piece, so that every reader keeps the input's order."""
    return f"part-{file:06d}-{piece:06d}.parquet"


@dataclass(frozen=True)
class PartStore:
    """A folder of parts."""

    folder: Folder

    @property
    def receipts(self) -> Folder:
        return Folder(self.folder.child("_receipts"))

    def url(self, name: str) -> str:
        return self.folder.child(name)

    def sizes(self) -> dict[str, int]:
        """The size in bytes of each part that is there, by name."""
        sizes = self.folder.sizes()
        return {name: size for name, size in sizes.items() if PART_NAME.fullmatch(name)}

    def remove(self, *names: str) -> None:
        self.folder.remove(*names)

    def commit(self, name: str, write: Callable[[BinaryIO], Receipt]) -> Receipt:
        """Write a part. Its receipt lands first, so no finished part lacks one."""
        with atomic_output(self.url(name)) as file:
            receipt = write(file)
            self.receipts.write(f"{name}.json", json.dumps(asdict(receipt)))
        return receipt


def _count_words(codes: np.ndarray, words: type[Status | StarType]) -> dict[str, int]:
    # Comparing bytes is several times quicker than np.bincount, which widens them.
    counts = {word.word: int(np.count_nonzero(codes == word.value)) for word in words}
    return {word: count for word, count in counts.items() if count}
