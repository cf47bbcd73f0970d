"""The formats, their file endings, and what each one's reader offers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, cast

import pyarrow as pa

from stellar_dask.batches import even_slices
from stellar_dask.catalogs.formats.signatures import other_format
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.errors import InputError, SettingsError

# Each format's module, imported when first needed, and its file endings.
FORMATS = {
    "parquet": ("parquet", ".parquet .parq .pq"),
    "csv": ("csv", ".csv .txt .dat"),
    "tsv": ("csv", ".tsv .tab"),
    "ecsv": ("csv", ".ecsv"),
    "fits": ("fits", ".fits .fit .fts"),
    "votable": ("votable", ".vot .votable .xml .b64"),
    "json": ("whole", ".json"),
    "ipac": ("whole", ".tbl .ipac"),
    "mrt": ("whole", ".mrt"),
    "xlsx": ("excel", ".xlsx .xlsm"),
    "feather": ("whole", ".feather .arrow"),
    "hdf5": ("whole", ".hdf5 .h5"),
}
BATCH_ROWS = 131_072
_BY_ENDING = {
    ending: name for name, (_, endings) in FORMATS.items() for ending in endings.split()
}


@dataclass
class Header:
    """What a reader learns on opening a file.

    Fields carry `unit` and `description` as metadata, and the schema a `title`. A
    text file's columns have the null type unless the file declares theirs.
    """

    schema: pa.Schema
    details: Any = None
    notes: list[str] = field(default_factory=list)
    format: str | None = None  # If the content shows another than the name does.
    is_text: bool = False
    decimal_comma: bool = False
    small_integers: Callable[[str], bool] = lambda column: False  # Exact as floats.


class OpenCatalogue(Protocol):
    """A file that is being surveyed."""

    header: Header

    def sample(self, columns: Mapping[str, pa.DataType], rows: int) -> pa.Table:
        """The first rows, or as many as are cheap to get."""

    def split(self, chunk_rows: int) -> list[Piece]: ...


class Reader(Protocol):
    """A format's module."""

    def open_catalogue(
        self, file: InputFile, options: ReadOptions
    ) -> OpenCatalogue: ...

    def read(
        self, url: str, details: Any, piece: Piece, columns: Mapping[str, pa.DataType]
    ) -> Iterator[pa.Table]:
        """A piece's rows. The types say how text is best parsed, and bind no reader."""


def format_of(url: str, chosen: str | None) -> str:
    if chosen is not None and chosen.lower() not in FORMATS:
        raise SettingsError(f"--format {chosen}: choose from {', '.join(FORMATS)}.")
    unpacked = url.lower().removesuffix(".gz").removesuffix(".gzip")
    ending = unpacked[unpacked.rfind(".") :]
    name = chosen.lower() if chosen else _BY_ENDING.get(ending)
    if name is None and (refusal := other_format(ending)):
        raise InputError(f"{url}: {refusal}")
    if name is None:
        raise InputError(
            f"{url}: its name does not show its format. Save it in one of these, "
            f"plain or gzipped, or say which it is with --format: {', '.join(FORMATS)}."
        )
    return name


def reader_for(format: str) -> Reader:
    return cast(Reader, import_module(f"{__package__}.{FORMATS[format][0]}"))


def even_pieces(rows: int, count: int, first_row: int = 0) -> list[Piece]:
    """`rows` in `count` pieces, or in one if the count is 0."""
    slices = even_slices(rows, max(count, 1))
    return [Piece(first_row + each.start, each.stop - each.start) for each in slices]
