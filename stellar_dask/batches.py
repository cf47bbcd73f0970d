"""The two things that pass between the layers: stars in, estimates out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, arrow_field, arrow_strings
from stellar_dask.schema import (
    Column,
    Route,
    StarType,
    Status,
    Word,
    estimate_columns,
)

Floats = NDArray[np.float32]
Codes = NDArray[np.int8]
NO_CODE = -1


@dataclass(frozen=True)
class Stars:
    """Rows of a catalogue in standard names and units.

    `inputs` holds the schema's input columns that the catalogue has, NaN where a
    value is missing; the arrays may be read-only. `status` and `flags` are what the
    reader already knows: a row whose status is not `ok` gets no estimates.
    """

    rows: int
    inputs: Mapping[str, Floats]
    status: Codes | None = None
    flags: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class Estimates:
    """A model's answers. NaN and `NO_CODE` stand for null."""

    columns: tuple[Column, ...]
    values: Floats  # One row for each of `columns`, one column for each star.
    route: Codes
    star_type: Codes
    status: Codes
    flags: NDArray[np.int32]

    @classmethod
    def blank(cls, stars: Stars, columns: tuple[Column, ...]) -> Self:
        """Writable nulls. A row whose status is not `ok` here must stay unanswered."""
        rows = stars.rows
        return cls(
            columns,
            values=np.full((len(columns), rows), np.nan, np.float32),
            route=np.full(rows, NO_CODE, np.int8),
            star_type=np.full(rows, NO_CODE, np.int8),
            status=np.full(rows, 0 if stars.status is None else stars.status, np.int8),
            flags=np.full(rows, 0 if stars.flags is None else stars.flags, np.int32),
        )

    def value(self, name: str) -> Floats:
        row: Floats = self.values[[column.name for column in self.columns].index(name)]
        return row

    def to_arrow(self) -> pa.Table:
        """The estimate columns, sharing this memory; words are dictionary-encoded."""
        arrays = {
            column.name: arrow_array(values, ~np.isnan(values))
            for column, values in zip(self.columns, self.values, strict=True)
        }
        arrays["route"] = _words(self.route, Route)
        arrays["star_type"] = _words(self.star_type, StarType)
        arrays["status"] = _words(self.status, Status)
        arrays["flags"] = arrow_array(self.flags)
        fields = [
            arrow_field(column).with_type(arrays[name].type)
            for name, column in estimate_columns(self.columns).items()
        ]
        columns = [arrays[field.name] for field in fields]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _words(codes: Codes, words: type[Word]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(
        arrow_array(codes, codes != NO_CODE),
        arrow_strings(member.word for member in words),
        safe=False,
    )
