"""The two things that pass between the layers: stars in, estimates out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, arrow_field, arrow_strings
from stellar_dask.schema import (
    ESTIMATE_COLUMNS,
    VALUE_COLUMNS,
    Route,
    StarType,
    Status,
    Word,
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

    values: Floats  # One row for each of VALUE_COLUMNS, one column for each star.
    route: Codes
    star_type: Codes
    status: Codes
    flags: NDArray[np.int32]

    def value(self, name: str) -> Floats:
        row: Floats = self.values[list(VALUE_COLUMNS).index(name)]
        return row

    def to_arrow(self) -> pa.Table:
        """The estimate columns, sharing this memory; words are dictionary-encoded."""
        arrays = {
            name: arrow_array(values, ~np.isnan(values))
            for name, values in zip(VALUE_COLUMNS, self.values, strict=True)
        }
        arrays["route"] = _words(self.route, Route)
        arrays["star_type"] = _words(self.star_type, StarType)
        arrays["status"] = _words(self.status, Status)
        arrays["flags"] = arrow_array(self.flags)
        fields = [
            arrow_field(column).with_type(arrays[name].type)
            for name, column in ESTIMATE_COLUMNS.items()
        ]
        columns = [arrays[name] for name in ESTIMATE_COLUMNS]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _words(codes: Codes, words: type[Word]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(
        arrow_array(codes, codes != NO_CODE),
        arrow_strings(member.word for member in words),
        safe=False,
    )
