"""What a finished part holds: the small record that a task returns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from stellar_dask.batches import Estimates
from stellar_dask.schema import Flag, StarType, Status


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


def _count_words(codes: np.ndarray, words: type[Status | StarType]) -> dict[str, int]:
    # Comparing bytes is several times quicker than np.bincount, which widens them.
    counts = {word.word: int(np.count_nonzero(codes == word.value)) for word in words}
    return {word: count for word, count in counts.items() if count}
