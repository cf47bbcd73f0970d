"""`read_result` and `decode_flags`: a result with its units and provenance."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.api import convert
from stellar_dask.api.arguments import column_names
from stellar_dask.display import counted
from stellar_dask.errors import SettingsError
from stellar_dask.results import result as stored
from stellar_dask.results.part import StoredPart, result_schema_of, stored_parts
from stellar_dask.schema import Flag

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    from astropy.table import Table

_BATCH_ROWS = 1_000_000
Names = str | Iterable[str] | None


class Result:
    """A run's result. Rows are read when you ask for a table, in the input's order.

    Each `to_` method takes the columns to read; by default, all of them.
    """

    def __init__(self, opened: stored.StoredResult) -> None:
        self._opened = opened

    def __repr__(self) -> str:
        state = "" if self.complete else ", incomplete"
        return f"<Result {self.path}: {counted(self.rows, 'row')}{state}>"

    @property
    def path(self) -> str:
        """The folder, as an absolute path or a URL."""
        return self._opened.folder.url

    @property
    def rows(self) -> int:
        return self._opened.provenance.rows

    @property
    def complete(self) -> bool:
        """False only for a result opened with `partial=True`."""
        return self._opened.provenance.complete

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that has one, as astropy spells it."""
        return {c.name: c.unit for c in self._opened.provenance.columns if c.unit}

    @property
    def provenance(self) -> dict[str, Any]:
        """What `_provenance.json` says: inputs, model, settings, counts, citations."""
        return self._opened.provenance.model_dump(mode="json")

    def to_arrow(self, columns: Names = None) -> pa.Table:
        """Units are in each field's metadata."""
        return convert.as_arrow(self._read(columns))

    def to_pandas(self, columns: Names = None) -> "pd.DataFrame":
        """Ids are nullable integers, so they stay exact."""
        return convert.as_pandas(self._read(columns))

    def to_astropy(self, columns: Names = None) -> "Table":
        """Columns have units and masks, and `meta` holds the provenance."""
        table = convert.as_astropy(self._read(columns))
        table.meta["provenance"] = self.provenance
        return table

    def to_dask(self, columns: Names = None) -> "dd.DataFrame":
        """A lazy table, for a result that does not fit in memory."""
        from stellar_dask.runner.dataframe import open_parts

        schema = self._schema(columns)
        frame: dd.DataFrame = open_parts(
            functools.partial(_read_partition, schema),
            stored_parts(self._opened),
            convert.as_pandas(schema.empty_table()),
        )
        return frame

    def _read(self, columns: Names) -> pa.Table:
        return _read_parts(self._schema(columns), stored_parts(self._opened))

    def _schema(self, columns: Names) -> pa.Schema:
        schema = result_schema_of(self._opened)
        names = schema.names if columns is None else column_names(columns)
        for name in names:
            if name not in schema.names:
                raise SettingsError(
                    f"{self.path} has no column '{name}'. It has "
                    f"{', '.join(schema.names)}."
                )
        return pa.schema(map(schema.field, names), schema.metadata)


def _read_parts(schema: pa.Schema, parts: Iterable[StoredPart]) -> pa.Table:
    tables = [
        table
        for part in parts
        for table in part.tables(schema.names, most_rows=_BATCH_ROWS)
    ]
    return pa.concat_tables(tables) if tables else schema.empty_table()


def _read_partition(
    schema: pa.Schema, part: StoredPart, names: Sequence[str] | None
) -> "pd.DataFrame":
    chosen = schema.names if names is None else list(names)
    # With no column at all, as for `len`, a table would lose its number of rows.
    fields = [schema.field(name) for name in chosen or schema.names[:1]]
    return convert.as_pandas(_read_parts(pa.schema(fields), [part]))[chosen]


def read_result(output: str | os.PathLike[str], *, partial: bool = False) -> Result:
    """Open the folder that a run wrote.

    An unfinished result raises an error, unless `partial` asks for the rows so far.
    """
    return Result(stored.open_result(output, partial=partial))


@overload
def decode_flags(flags: int | np.integer[Any]) -> list[str]: ...


@overload
def decode_flags(flags: Iterable[int]) -> dict[str, NDArray[np.bool_]]: ...


def decode_flags(flags: Any) -> list[str] | dict[str, NDArray[np.bool_]]:
    """The caveats of one row; or, for a column, which rows have each caveat.

    Examples
    --------
    >>> decode_flags(3)
    ['extinction_assumed', 'likely_binary']
    >>> decode_flags([0, 2])["likely_binary"]
    array([False,  True])
    """
    bits = np.asarray(flags, np.int64)
    found = {flag.word: bits & flag.value != 0 for flag in Flag}
    return found if bits.ndim else [name for name, is_set in found.items() if is_set]
