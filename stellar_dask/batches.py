"""The two things that pass between the layers: stars in, estimates out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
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
_KEPT_BITS = 18  # Of an estimate, after its first; of a probability, after the point.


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

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of parts that have the same inputs, in order."""
        if len(parts) == 1:
            return parts[0]
        inputs = {
            name: np.concatenate([part.inputs[name] for part in parts])
            for name in parts[0].inputs
        }
        status, flags = zip(*(part.codes() for part in parts), strict=True)
        rows = sum(part.rows for part in parts)
        return cls(rows, inputs, np.concatenate(status), np.concatenate(flags))

    def __getitem__(self, rows: slice) -> "Stars":
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        status = None if self.status is None else self.status[rows]
        flags = None if self.flags is None else self.flags[rows]
        return Stars(len(range(self.rows)[rows]), inputs, status, flags)

    def codes(self) -> tuple[Codes, NDArray[np.int32]]:
        """Every row's status and flags, in new arrays."""
        return (
            np.full(self.rows, 0 if self.status is None else self.status, np.int8),
            np.full(self.rows, 0 if self.flags is None else self.flags, np.int32),
        )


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
        rows, (status, flags) = stars.rows, stars.codes()
        return cls(
            columns,
            values=np.full((len(columns), rows), np.nan, np.float32),
            route=np.full(rows, NO_CODE, np.int8),
            star_type=np.full(rows, NO_CODE, np.int8),
            status=status,
            flags=flags,
        )

    def __getitem__(self, rows: slice) -> "Estimates":
        """Some of the stars, sharing this memory."""
        codes = self.route[rows], self.star_type[rows], self.status[rows]
        return Estimates(self.columns, self.values[:, rows], *codes, self.flags[rows])

    def value(self, name: str) -> Floats:
        row: Floats = self.values[[column.name for column in self.columns].index(name)]
        return row

    def rounded(self) -> Self:
        """Clear, in place, the bits that hold only noise, so that they take no room."""
        probabilities = self.values[-len(StarType) :]
        shift = np.float32(2.0 ** (23 - _KEPT_BITS))
        probabilities += shift
        probabilities -= shift
        bits = self.values[: -len(StarType)].view(np.uint32)
        bits += 1 << (22 - _KEPT_BITS)
        bits &= ~np.uint32((1 << (23 - _KEPT_BITS)) - 1)
        return self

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
        schema = _schema(self.columns)
        return pa.Table.from_arrays([arrays[n] for n in schema.names], schema=schema)


def even_slices(rows: int, count: int) -> list[slice]:
    return [slice(rows * n // count, rows * (n + 1) // count) for n in range(count)]


@cache
def _schema(columns: tuple[Column, ...]) -> pa.Schema:
    words = pa.dictionary(pa.int8(), pa.string())
    fields = map(arrow_field, estimate_columns(columns).values())
    return pa.schema(f.with_type(words) if f.type == pa.string() else f for f in fields)


@cache
def _dictionary(words: type[Word]) -> pa.Array:
    return arrow_strings(member.word for member in words)


def _words(codes: Codes, words: type[Word]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(
        arrow_array(codes, codes != NO_CODE),
        _dictionary(words),
        safe=False,
    )
