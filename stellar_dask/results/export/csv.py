"""CSV for spreadsheets, and ECSV for astropy."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stellar_dask.arrow import arrow_strings
from stellar_dask.catalogs.cells import NUMBER
from stellar_dask.results.export.encoding import Labels, PlainColumn

FORMULA_START = r"^(\s*[=+@-]|[\t\r])"


class Csv:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def __init__(self, columns: list[PlainColumn]) -> None:
        self.columns = columns

    def encode(self, table: pa.Table) -> memoryview:
        arrays = [self._cells(c.convert(table[c.name])) for c in self.columns]
        return _lines(arrays)

    def frame(self, encoded: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
        yield _lines([self._cells(arrow_strings([c.name])) for c in self.columns])
        yield from encoded

    def _cells(self, values: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(values.type):
            return self._cells(values.dictionary).take(values.indices)
        if values.type != pa.string():
            return values
        marked = pc.replace_substring_regex(values, FORMULA_START, r"'\1")
        return pc.if_else(
            pc.match_substring_regex(values, f"^{NUMBER}$"), values, marked
        )


class Ecsv(Csv):
    """Text is written as it is, under a header of types and units."""

    def __init__(self, columns: list[PlainColumn], labels: Labels) -> None:
        super().__init__(columns)
        self.labels = labels

    def frame(self, encoded: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
        from astropy.table import Column, Table
        from astropy.units import Unit

        empty = [
            Column(
                name=column.name,
                dtype=str if column.is_text else column.type.to_pandas_dtype(),
                unit=Unit(column.unit, parse_strict="silent") if column.unit else None,
                description=column.description or None,
            )
            for column in self.columns
        ]
        header = io.StringIO()
        Table(empty, meta=self.labels).write(header, format="ascii.ecsv", delimiter=",")
        comments = (line for line in header.getvalue().split("\n") if line[:1] == "#")
        yield "".join(f"{line}\n" for line in comments).encode()
        yield from super().frame(encoded)

    def _cells(self, values: pa.Array) -> pa.Array:
        if pa.types.is_boolean(values.type):
            return pc.ascii_capitalize(values.cast(pa.string()))
        return values


def _lines(arrays: list[pa.Array]) -> memoryview:
    table = pa.Table.from_arrays(arrays, names=list(map(str, range(len(arrays)))))
    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=False))
    return memoryview(sink.getvalue())
