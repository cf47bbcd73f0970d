"""A VOTable's fields, and its rows as Arrow (VOTable 1.5, sections 2, 5 and 6)."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array, arrow_strings
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.faults import damaged
from stellar_dask.catalogs.records import LONGEST_ROW_BYTES

_NUMBERS = {
    "unsignedByte": "u1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "float": "f4",
    "double": "f8",
}
_BITS = {name: 8 * int(code[1]) for name, code in _NUMBERS.items()} | {
    "boolean": 8,
    "bit": 1,
    "char": 8,
    "unicodeChar": 16,
    "floatComplex": 64,
    "doubleComplex": 128,
}
_CODECS = {"char": "utf-8", "unicodeChar": "utf-16-be"}
_TRUTHS = {"t": "true", "1": "true", "f": "false", "0": "false"}


@dataclass(frozen=True)
class Field:
    """A column. Each cell holds `count` items, unless it gives its own count first."""

    name: str
    datatype: str
    count: int
    is_variable: bool
    unit: str
    null: str | None = None
    description: str = ""

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, str]) -> Self:
        name = attributes.get("name") or attributes.get("ID", "")
        datatype, size = attributes.get("datatype", ""), attributes.get("arraysize", "")
        if datatype not in _BITS or not re.fullmatch(r"(\d+x)*\d*\*?", size):
            raise damaged(f"column {name!r} has the type {datatype!r}[{size}]")
        count = math.prod(map(int, re.findall(r"\d+", size)))
        return cls(name, datatype, count, "*" in size, attributes.get("unit", ""))

    @property
    def is_scalar(self) -> bool:
        return self.count == 1 and not self.is_variable

    def size_bytes(self, count: int) -> int:
        return (count * _BITS[self.datatype] + 7) // 8

    def arrow_type(self, is_text: bool) -> pa.DataType:
        if self.datatype in _NUMBERS:
            item = pa.from_numpy_dtype(np.dtype(_NUMBERS[self.datatype]))
            return (
                item if self.is_scalar else pa.string() if is_text else pa.list_(item)
            )
        if self.datatype in ("boolean", "bit") and self.is_scalar:
            return pa.bool_()
        return pa.string() if is_text or self.datatype in _CODECS else pa.binary()


def text_rows(
    rows: Sequence[Sequence[str]], fields: Sequence[Field], chosen: Mapping[str, int]
) -> pa.Table:
    """TABLEDATA's cells as bytes, like those of any other text file."""
    if any(len(row) != len(fields) for row in rows):
        raise damaged(f"a row does not have {len(fields)} cells")
    arrays = {}
    for name, at in chosen.items():
        texts, field = [row[at] for row in rows], fields[at]
        if field.arrow_type(True) == pa.bool_():
            texts = [_TRUTHS.get(text.strip()[:1].lower(), "") for text in texts]
        elif field.null is not None:
            texts = ["" if text.strip() == field.null else text for text in texts]
        arrays[name] = arrow_strings(texts).cast(pa.binary())
    return pa.table(arrays)


def binary_rows(
    data: bytes, fields: Sequence[Field], chosen: Mapping[str, int], has_mask: bool
) -> tuple[pa.Table, bytes]:
    """The whole rows in `data`, and the bytes left over."""
    # A row is runs of fixed width, each but the last ended by a cell of any length.
    widths, places = [(len(fields) + 7) // 8 * has_mask], []
    variable: list[Field] = []
    for field in fields:
        places.append((len(variable), widths[-1]))
        widths[-1] += 4 if field.is_variable else field.size_bytes(field.count)
        if field.is_variable:
            variable.append(field)
            widths.append(0)
    runs, used = _run_starts(data, widths, variable)
    if len(data) - used > LONGEST_ROW_BYTES:
        raise damaged("a row has no end")
    codes = np.frombuffer(data, np.uint8)
    arrays = {}
    for name, at in chosen.items():
        field, (run, offset) = fields[at], places[at]
        starts = runs[:, run] + offset + 4 * field.is_variable
        ends = (
            runs[:, run + 1]
            if field.is_variable
            else starts + field.size_bytes(field.count)
        )
        array = _binary_cells(data, field, starts, ends)
        if has_mask:
            array = cells.where(
                codes[runs[:, 0] + at // 8] & (128 >> at % 8) == 0, array
            )
        arrays[name] = array
    return pa.table(arrays), data[used:]


def _run_starts(
    data: bytes, widths: list[int], variable: list[Field]
) -> tuple[NDArray[np.int64], int]:
    """Where each run of each whole row begins, and where the last such row ends."""
    starts: list[int] = []
    used = 0
    while used < len(data):
        at, row = used, [used]
        for width, field in zip(widths, variable, strict=False):
            at += width
            at += field.size_bytes(int.from_bytes(data[at - 4 : at]))
            row.append(at)
        if not used < at + widths[-1] <= len(data):
            break
        starts += row
        used = at + widths[-1]
    return np.array(starts, np.int64).reshape(-1, len(widths)), used


def _binary_cells(
    data: bytes, field: Field, starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> pa.Array:
    kind, codes = field.arrow_type(False), np.frombuffer(data, np.uint8)
    if kind == pa.bool_():
        marks = codes[starts]
        if field.datatype == "bit":
            return cells.booleans(marks != 0)
        return cells.booleans(
            np.isin(marks, list(b"Tt1")), np.isin(marks, list(b"Tt1Ff0"))
        )
    if field.is_scalar and field.datatype in _NUMBERS:
        dtype = np.dtype(_NUMBERS[field.datatype])
        values = codes[starts[:, None] + np.arange(dtype.itemsize)]
        values = values.view(dtype.newbyteorder(">")).ravel().astype(dtype)
        has_null = re.fullmatch(r"[-+]?\d+", field.null or "")
        return arrow_array(values, values != int(has_null[0]) if has_null else None)
    parts = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    if field.datatype in _CODECS:
        codec = _CODECS[field.datatype]
        texts = [part.decode(codec).partition("\0")[0].strip() for part in parts]
        return cells.where(
            np.array([*map(bool, texts)], np.bool_), arrow_strings(texts)
        )
    if field.datatype in _NUMBERS:
        code = ">" + _NUMBERS[field.datatype]
        return pa.array([np.frombuffer(part, code).tolist() for part in parts], kind)
    return pa.array(parts, kind)
