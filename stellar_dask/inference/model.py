"""What every model offers, whatever recipe made it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from stellar_dask.batches import Estimates, Stars


class Predictor(Protocol):
    """Turns stars into estimates; safe to call from several threads."""

    @property
    def inputs(self) -> frozenset[str]:
        """The input columns that it can use: no other is read or fetched."""

    def predict(self, stars: Stars, parallax_offset_mas: float) -> Estimates:
        """One answer or reason for each row, independent of the other rows."""


@dataclass(frozen=True)
class Model:
    """A loaded model file. `content` is what workers are sent."""

    name: str
    sha256: str
    card: Mapping[str, Any]
    citations: tuple[str, ...]
    predictor: Predictor
    content: bytes
