"""A VOTable in the BINARY2 form, which marks nulls exactly, written as a stream."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.results.export.encoding import FixedColumn, Labels, cells, pack

_DATATYPES = {
    pa.bool_(): "boolean",
    pa.int16(): "short",
    pa.int32(): "int",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
}
# By these, TOPCAT and Aladin find the position without being told.
_UCDS = {
    "source_id": "meta.id;meta.main",
    "ra": "pos.eq.ra;meta.main",
    "dec": "pos.eq.dec;meta.main",
    "mass": "phys.mass",
    "radius": "phys.size.radius",
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">
<RESOURCE type="results">
{labels}<TABLE name="stars" nrows="{rows}">
{fields}<DATA><BINARY2><STREAM encoding="base64">
"""
_TAIL = b"</STREAM></BINARY2></DATA>\n</TABLE>\n</RESOURCE>\n</VOTABLE>\n"


class VoTable:
    def __init__(self, columns: list[FixedColumn], labels: Labels, rows: int) -> None:
        self.columns = columns
        self.labels = labels
        self.rows = rows

    def encode(self, table: pa.Table) -> memoryview:
        arrays = [column.convert(table[column.name]) for column in self.columns]
        is_null = [array.is_null().to_numpy(zero_copy_only=False) for array in arrays]
        null_bytes = np.packbits(is_null, axis=0)
        return pack([*null_bytes, *map(_cells, self.columns, arrays)])

    def frame(self, encoded: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
        labels = "".join(
            f"<INFO name={quoteattr(name)} value={quoteattr(str(value))}/>\n"
            for name, value in self.labels.items()
        )
        fields = "".join(map(_field, self.columns))
        head = _HEAD.format(labels=labels, rows=self.rows, fields=fields)
        yield _NOT_XML.sub(" ", head).encode()
        # Base64 takes three bytes at a time, and may be padded only at its end.
        left = b""
        for rows in encoded:
            joined = left + rows
            whole = len(joined) - len(joined) % 3
            yield base64.b64encode(memoryview(joined)[:whole]) + b"\n"
            left = joined[whole:]
        yield base64.b64encode(left) + _TAIL


def _cells(column: FixedColumn, values: pa.Array) -> NDArray[Any]:
    if column.extent.is_ascii:
        return cells(column, values)
    wide = [(text or "").encode("utf-16-be") for text in values.to_pylist()]
    return np.array(wide, f"S{2 * column.extent.most_bytes}")


def _field(column: FixedColumn) -> str:
    text_type = "char" if column.extent.is_ascii else "unicodeChar"
    attributes = {
        "name": column.name,
        "datatype": _DATATYPES.get(column.type, text_type),
        "arraysize": str(column.extent.most_bytes) if column.is_text else "",
        "unit": column.unit_in("vounit"),
        "ucd": _UCDS.get(column.name),
    }
    listed = " ".join(f"{k}={quoteattr(v)}" for k, v in attributes.items() if v)
    description = f"<DESCRIPTION>{escape(column.description)}</DESCRIPTION>"
    return f"<FIELD {listed}>{description}</FIELD>\n"
