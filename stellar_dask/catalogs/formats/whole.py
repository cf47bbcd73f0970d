"""Formats that a library reads whole: JSON, IPAC, CDS's, Feather and HDF5."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stellar_dask import storage
from stellar_dask.catalogs.columns.matching import unique_names
from stellar_dask.catalogs.formats.json import load_json
from stellar_dask.catalogs.formats.registry import Header, format_of
from stellar_dask.catalogs.formats.signatures import cds_readme
from stellar_dask.catalogs.layout import InputFile, Piece, ReadOptions
from stellar_dask.catalogs.streams import damaged, read_whole, too_large
from stellar_dask.catalogs.tables import title_of, to_arrow
from stellar_dask.errors import InputError

TEXT_LIMIT_BYTES = 50_000_000
BINARY_LIMIT_BYTES = 300_000_000


class WholeCatalogue:
    def __init__(self, url: str, format: str) -> None:
        self._table = _LOADERS[format](url)
        self.header = Header(self._table.schema, details=format, format=format)

    def sample(self, columns: Mapping[str, pa.DataType], rows: int) -> pa.Table:
        return self._table.select(list(columns)).slice(0, rows)

    def split(self, chunk_rows: int) -> list[Piece]:
        return [Piece(0, self._table.num_rows)]


def open_catalogue(file: InputFile, options: ReadOptions) -> WholeCatalogue:
    return WholeCatalogue(file.url, format_of(file.url, options.format))


def read(
    url: str, format: str, piece: Piece, columns: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    yield _LOADERS[format](url).select(list(columns))


def _from_astropy(load: Callable[[], Any], kind: str) -> pa.Table:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of units, which we check.
            table = load()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Astropy and h5py raise every kind.
        raise damaged(f"as {kind}: {str(error).strip()[:200]}") from error
    return to_arrow(table).replace_schema_metadata({"title": title_of(table)})


def _lines(url: str, kind: str) -> list[str]:
    return read_whole(url, TEXT_LIMIT_BYTES, kind).decode("utf-8-sig").splitlines()


def _load_ipac(url: str) -> pa.Table:
    from astropy.io import ascii

    kind = "An IPAC table"
    lines = _lines(url, kind)
    return _from_astropy(lambda: ascii.Ipac().read(lines), "IPAC")


def _load_cds(url: str) -> pa.Table:
    """The AAS journals put the description above the rows, and CDS in a ReadMe."""
    from astropy.io import ascii

    lines, readme = _lines(url, "A machine-readable table"), cds_readme(url)

    def load() -> Any:
        reader = ascii.Cds(readme and readme.splitlines())
        reader.data.table_name = storage.base_name(url)
        table = reader.read(lines)
        top = readme or "\n".join(lines[:100])
        table.meta = {"description": top.partition("Byte-by-byte")[0].split("\n=")[0]}
        _add_position(table)
        return table

    return _from_astropy(load, "a machine-readable table")


def _add_position(table: Any) -> None:
    """These tables give a position in seven columns."""
    parts = ["RAh", "RAm", "RAs", "DEd", "DEm", "DEs"]
    if {*parts, "DE-"} <= set(table.colnames) and "RAdeg" not in table.colnames:
        numbers = np.array(
            [np.ma.filled(table[p].astype(float), np.nan) for p in parts]
        )
        hours, degrees = np.dot([1, 1 / 60, 1 / 3600], numbers.reshape(2, 3, -1))
        table["RAdeg"] = 15 * hours
        table["DEdeg"] = np.where(np.asarray(table["DE-"]) == "-", -degrees, degrees)


def _load_hdf5(url: str) -> pa.Table:
    import h5py
    from astropy.table import Table

    content = io.BytesIO(read_whole(url, BINARY_LIMIT_BYTES, "HDF5"))

    def load() -> Any:
        with h5py.File(content) as file:
            items: dict[str, Any] = {}
            file.visititems(items.__setitem__)
            if any("pandas_type" in item.attrs for item in items.values()):
                raise InputError("it is pandas' HDF5. Save it with to_parquet instead.")
            tables = [
                name
                for name, item in items.items()
                if isinstance(item, h5py.Dataset) and item.dtype.names
            ]
            if len(tables) != 1:
                raise InputError(
                    f"it is HDF5 with {len(tables)} tables of astropy's kind. Save one "
                    "table to a file, as astropy's Table.write does."
                )
            if items[tables[0]].nbytes > BINARY_LIMIT_BYTES:
                raise too_large("HDF5", BINARY_LIMIT_BYTES)
            return Table.read(file, format="hdf5", path=tables[0])

    return _from_astropy(load, "HDF5")


def _load_feather(url: str) -> pa.Table:
    content = read_whole(url, BINARY_LIMIT_BYTES, "Feather")
    table = pa.ipc.open_file(content).read_all()
    table.validate(full=True)
    names = unique_names(table.column_names)
    fields = map(pa.Field.with_name, table.schema, names)
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


_LOADERS: dict[str, Callable[[str], pa.Table]] = {
    "json": load_json,
    "ipac": _load_ipac,
    "mrt": _load_cds,
    "hdf5": _load_hdf5,
    "feather": _load_feather,
}
