"""Where parts go, and how a worker commits one with its receipt."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import BinaryIO, Self

import numpy as np

from stellar_dask.batches import Estimates
from stellar_dask.schema import Flag, Route, StarType, Status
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


_DISTANCES = {
    "measured": "measured distance",
    "prior": "distance from prior",
    "not_needed": "no distance needed",
}


@dataclass(frozen=True)
class Counts:
    """Rows by status, by type and by flag. Absent words count zero."""

    status: dict[str, int] = field(default_factory=dict)
    star_type: dict[str, int] = field(default_factory=dict)
    flags: dict[str, int] = field(default_factory=dict)
    distance: dict[str, int] = field(default_factory=dict)  # Of the answered rows.

    @classmethod
    def of(cls, estimates: Estimates) -> Self:
        flags = estimates.flags
        present = Flag(int(np.bitwise_or.reduce(flags)))
        return cls(
            _count_words(estimates.status, Status),
            _count_words(estimates.star_type, StarType),
            {f.word: int(np.count_nonzero(flags & f.value)) for f in present},
            _count_distances(estimates),
        )

    @classmethod
    def total(cls, counts: Iterable[Self]) -> Self:
        tallies = {each.name: Counter[str]() for each in fields(cls)}
        for count in counts:
            for name, tally in tallies.items():
                tally.update(getattr(count, name))
        return cls(*(dict(tally.most_common()) for tally in tallies.values()))

    @property
    def answers_by_distance(self) -> dict[str, int]:
        """The answered rows under labels for users, if any took the prior's."""
        if "prior" not in self.distance:
            return {}
        found = self.distance
        return {text: found[word] for word, text in _DISTANCES.items() if word in found}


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


def _count_distances(estimates: Estimates) -> dict[str, int]:
    is_answered = estimates.status == Status.OK.value
    has_distance = is_answered & (estimates.route <= Route.TEMPERATURE.value)
    from_prior = has_distance & (estimates.flags & Flag.DISTANCE_FROM_PRIOR.value > 0)
    answered, with_distance, prior = (
        int(np.count_nonzero(rows)) for rows in (is_answered, has_distance, from_prior)
    )
    counts = (with_distance - prior, prior, answered - with_distance)
    return {word: n for word, n in zip(_DISTANCES, counts, strict=True) if n}


def _count_words(codes: np.ndarray, words: type[Status | StarType]) -> dict[str, int]:
    # Comparing bytes is several times quicker than np.bincount, which widens them.
    counts = {word.word: int(np.count_nonzero(codes == word.value)) for word in words}
    return {word: count for word, count in counts.items() if count}
