"""`estimate`: a table in memory, or a Dask DataFrame, to the same kind of table."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, overload

from stellar_dask.api.arguments import column_names, keyword_hints, unit_names
from stellar_dask.api.estimator import Estimator
from stellar_dask.api.partitions import estimate_lazily
from stellar_dask.api.tables import estimate_table, is_a
from stellar_dask.catalogs.source import ReadOptions
from stellar_dask.errors import InputError

AnyTable = TypeVar("AnyTable")


@overload
def estimate(
    table: Mapping[str, Any],
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, object] | None = None,
    keep: str | Iterable[str] = (),
    parallax_offset: float | None = None,
    model: str | os.PathLike[str] | None = None,
) -> dict[str, Any]: ...


@overload
def estimate(
    table: AnyTable,
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, object] | None = None,
    keep: str | Iterable[str] = (),
    parallax_offset: float | None = None,
    model: str | os.PathLike[str] | None = None,
) -> AnyTable: ...


def estimate(
    table: Any,
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, object] | None = None,
    keep: str | Iterable[str] = (),
    parallax_offset: float | None = None,
    model: str | os.PathLike[str] | None = None,
) -> Any:
    """A mass, a radius and a type for every row, in the kind of table given.

    Parameters
    ----------
    table
        A pandas, astropy or Arrow table, a Dask DataFrame, which stays lazy, or a
        dict of arrays or scalars. Units and masks are honoured. It is not changed.
    columns
        Your name for an input, as in ``{"teff": "T_spec"}``.
    units
        The unit in which you give an input, as in ``{"parallax": "arcsec"}``.
    keep
        Further columns to copy, besides the id, position and name.
    parallax_offset
        The zero point to subtract, in mas, in place of ours; 0 if already corrected.
    model
        A file from ``stellar-dask train``, in place of the shipped model.

    Returns
    -------
    One row for each row given, in order. A row with no answer has null estimates,
    and its ``status`` says why.

    Examples
    --------
    >>> estimate({"teff": 5772, "luminosity": 1})["star_type"]
    'main_sequence'
    """
    if isinstance(table, str | os.PathLike):
        raise InputError(f"{table}: `estimate` takes a table. For files, use `run`.")
    with keyword_hints():
        estimator = Estimator.load(model, parallax_offset)
        options = ReadOptions(
            estimator.inputs, dict(columns or {}), unit_names(units), column_names(keep)
        )
        if is_a(table, "dask.dataframe", "DataFrame"):
            return estimate_lazily(table, estimator, options)
        return estimate_table(table, estimator, options)
