"""A model and its settings: how stars in memory reach `Predictor.predict`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import pyarrow as pa

from stellar_dask.batches import Estimates, Stars
from stellar_dask.errors import SettingsError
from stellar_dask.inference.model import Model, load_model
from stellar_dask.inputs import checked_constants
from stellar_dask.schema import LARGEST_OFFSET_MAS

if TYPE_CHECKING:
    from stellar_dask.catalogs.layout import Batch, ReadOptions


@dataclass(frozen=True)
class Estimator:
    model: Model
    parallax_offset_mas: float | None = None
    extra: tuple[str, ...] = ()

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None,
        parallax_offset_mas: float | None,
        extra: Sequence[str] = (),
    ) -> Self:
        """None stands for the shipped model, and for the model's own zero point."""
        if not abs(parallax_offset_mas or 0) <= LARGEST_OFFSET_MAS:
            raise SettingsError(
                f"A parallax offset of {parallax_offset_mas} is not plausible. Give it "
                f"in milliarcseconds, within {LARGEST_OFFSET_MAS} of zero."
            )
        path = None if model is None else os.fspath(model)
        is_cached = path is None or os.path.isfile(path)
        loaded = (
            _cached_model(path, path and _stamp(path))
            if is_cached
            else load_model(path)
        )
        return cls(loaded, parallax_offset_mas, loaded.chosen_extras(extra))

    @property
    def inputs(self) -> frozenset[str]:
        return self.model.predictor.inputs

    def read_options(
        self,
        columns: Mapping[str, str],
        units: Mapping[str, str],
        keep: tuple[str, ...] = (),
        constants: Mapping[str, object] | None = None,
    ) -> "ReadOptions":
        from stellar_dask.catalogs.layout import ReadOptions

        return ReadOptions(
            self.inputs,
            dict(columns),
            units,
            keep,
            constants=checked_constants(constants or {}, self.inputs),
            outputs=self.model.column_names(self.extra),
        )

    def predict(self, stars: Stars) -> Estimates:
        offset_mas = self.parallax_offset_mas
        return self.model.predictor.predict(stars, offset_mas, self.extra).rounded()

    def table(self, batch: "Batch") -> pa.Table:
        """The copied columns and the estimates; words are dictionary-encoded."""
        estimates = self.predict(batch.stars).to_arrow()
        return pa.Table.from_arrays(
            [
                *(batch.passthrough[name] for name in batch.fields.names),
                *estimates.columns,
            ],
            schema=pa.schema([*batch.fields, *estimates.schema]),
        )


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=4)
def _cached_model(path: str | None, stamp: object) -> Model:
    """Loaded once, and again when `stamp` shows that the file has changed."""
    return load_model(path)
