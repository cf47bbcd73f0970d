"""A FITS binary table, written as a stream."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from astropy.io import fits

from stellar_dask.errors import ResultError
from stellar_dask.results.export.encoding import (
    FixedColumn,
    Labels,
    cells,
    null_integer,
    pack,
)

_BLOCK_BYTES = 2880
_MOST_COLUMNS = 999
_FORMS = {
    pa.bool_(): "L",
    pa.int16(): "I",
    pa.int32(): "J",
    pa.int64(): "K",
    pa.float32(): "E",
    pa.float64(): "D",
}


class Fits:
    def __init__(self, columns: list[FixedColumn], labels: Labels, rows: int) -> None:
        if len(columns) > _MOST_COLUMNS:
            raise ResultError(
                f"FITS holds at most {_MOST_COLUMNS} columns. Export to VOTable."
            )
        self.columns = columns
        self.labels = labels
        self.rows = rows

    def encode(self, table: pa.Table) -> memoryview:
        return pack([cells(c, c.convert(table[c.name])) for c in self.columns])

    def frame(self, encoded: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
        row_bytes = sum(map(_width, self.columns))
        yield fits.PrimaryHDU().header.tostring().encode()
        yield self._header(row_bytes).tostring().encode()
        yield from encoded
        yield bytes(-row_bytes * self.rows % _BLOCK_BYTES)

    def _header(self, row_bytes: int) -> fits.Header:
        header = fits.BinTableHDU(name="STARS").header
        header.update(NAXIS1=row_bytes, NAXIS2=self.rows, TFIELDS=len(self.columns))
        cards: dict[str, object] = {"LONGSTRN": "OGIP 1.0", **self.labels}
        for number, column in enumerate(self.columns, 1):
            is_masked = pa.types.is_integer(column.type) and column.extent.has_nulls
            cards |= {
                f"TTYPE{number}": column.name,
                f"TFORM{number}": _FORMS.get(column.type, f"{_width(column)}A"),
                f"TUNIT{number}": column.unit_in("fits"),
                f"TNULL{number}": null_integer(column) if is_masked else "",
                f"TCOMM{number}": column.description,
            }
        for key, value in cards.items():
            if value != "":
                header[key] = _printable(value) if isinstance(value, str) else value
        return header


def _width(column: FixedColumn) -> int:
    if column.is_text:
        return column.extent.most_bytes
    return max(1, int(column.type.bit_width) // 8)


def _printable(text: str) -> str:
    """A header holds only printable ASCII."""
    return "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in text)
