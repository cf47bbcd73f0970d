"""`estimate`: a table in memory, or a Dask DataFrame, to the same kind of table."""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
import pyarrow as pa

from stellar_dask.api import convert
from stellar_dask.api.arguments import (
    column_names,
    extra_names,
    keyword_hints,
    unit_names,
)
from stellar_dask.api.estimator import Estimator
from stellar_dask.catalogs.columns.mapping import plan_columns
from stellar_dask.catalogs.columns.sample import sample_columns
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.catalogs.tables import batch_from_table, is_scalar, to_arrow
from stellar_dask.errors import InputError
from stellar_dask.inference.model import Model

if TYPE_CHECKING:
    import pandas as pd

AnyTable = TypeVar("AnyTable")


def estimate_table(table: Any, estimator: Estimator, options: ReadOptions) -> Any:
    if is_a(table, "astropy.table", "Row"):  # Only its table knows the units.
        return estimate_table(table.table[[table.index]], estimator, options)[0]
    batch = batch_from_table(table, options)
    for note in batch.notes:
        logging.getLogger("stellar_dask").info("Note: %s", note)
    return _like(table, estimator.table(batch))


def is_a(table: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller does not use."""
    return isinstance(table, getattr(sys.modules.get(module), name, ()))


def _like(given: Any, answers: pa.Table) -> Any:
    """The answers in the kind of table that was given."""
    if isinstance(given, pa.Table):
        return convert.as_arrow(answers)
    if isinstance(given, pa.RecordBatch):
        plain = convert.as_arrow(answers)
        arrays = [column.combine_chunks() for column in plain.columns]
        return pa.RecordBatch.from_arrays(arrays, schema=plain.schema)
    if is_a(given, "pandas", "DataFrame"):
        frame = convert.as_pandas(answers)
        frame.index = given.index
        return frame
    if is_a(given, "polars", "DataFrame"):
        return sys.modules["polars"].from_arrow(convert.as_arrow(answers))
    if is_a(given, "pandas", "Series"):
        return type(given)(_scalars(answers), name=given.name)
    if is_a(given, "astropy.table", "Table"):
        return convert.as_astropy(answers, is_a(given, "astropy.table", "QTable"))
    if isinstance(given, np.ndarray):
        return convert.as_astropy(answers).as_array()
    if isinstance(given, Mapping) and not all(map(is_scalar, given.values())):
        return convert.as_arrays(answers)
    return _scalars(answers)


def _scalars(answers: pa.Table) -> dict[str, Any]:
    (row,) = answers.to_pylist()
    floats = (f.name for f in answers.schema if pa.types.is_floating(f.type))
    return {**row, **{name: np.nan for name in floats if row[name] is None}}


def estimate_lazily(frame: Any, estimator: Estimator, options: ReadOptions) -> Any:
    from stellar_dask.runner.dataframe import map_with_model

    empty = frame._meta
    meta = estimate_table(empty, estimator, options)
    task = partial(
        _estimate_partition,
        estimator.parallax_offset_mas,
        estimator.extra,
        options,
        meta,
    )
    needed = _needed_columns(empty, options)
    return map_with_model(frame[needed], task, estimator.model, meta)


def _needed_columns(empty: "pd.DataFrame", options: ReadOptions) -> list[Any]:
    """The columns worth reading; all, if the others say how these are to be read."""
    schema = to_arrow(empty).schema
    column_plan, _ = plan_columns(schema, options)
    used = sample_columns(schema.names, column_plan)
    places = [at for at, name in enumerate(schema.names) if name in used]
    try:
        is_same = (
            plan_columns(pa.schema(schema[at] for at in places), options)[0]
            == column_plan
        )
    except InputError:
        is_same = False
    return list(empty.columns[places] if is_same else empty.columns)


def _estimate_partition(
    parallax_offset_mas: float | None,
    extra: tuple[str, ...],
    options: ReadOptions,
    meta: "pd.DataFrame",
    partition: "pd.DataFrame",
    model: Model,
) -> "pd.DataFrame":
    with keyword_hints():
        frame = estimate_table(
            partition, Estimator(model, parallax_offset_mas, extra), options
        )
    if not frame.columns.equals(meta.columns):
        raise InputError(
            "The column taken for source_id holds names, not Gaia ids. Say so with "
            'columns={"source_id": "", "name": "THE_COLUMN"}.'
        )
    other = {
        name: kind for name, kind in meta.dtypes.items() if frame[name].dtype != kind
    }
    return frame.astype(other) if other else frame


@overload
def estimate(
    table: Mapping[str, Any],
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, object] | None = None,
    keep: str | Iterable[str] = (),
    constants: Mapping[str, float] | None = None,
    extra: str | Iterable[str] = (),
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
    constants: Mapping[str, float] | None = None,
    extra: str | Iterable[str] = (),
    parallax_offset: float | None = None,
    model: str | os.PathLike[str] | None = None,
) -> AnyTable: ...


def estimate(
    table: Any,
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, object] | None = None,
    keep: str | Iterable[str] = (),
    constants: Mapping[str, float] | None = None,
    extra: str | Iterable[str] = (),
    parallax_offset: float | None = None,
    model: str | os.PathLike[str] | None = None,
) -> Any:
    """A mass, a radius and a type for every row, in the kind of table given.

    Parameters
    ----------
    table
        A pandas, Polars, astropy or Arrow table, a Dask DataFrame, which stays lazy,
        or a dict of arrays or scalars. Units and masks are honoured; it is unchanged.
    columns
        Your name for an input, as in ``{"teff": "T_spec"}``.
    units
        The unit in which you give an input, as in ``{"parallax": "arcsec"}``.
    keep
        Further columns to copy, besides the id, position and name.
    constants
        One value for every row, in standard units, as in ``{"av": 0.26}``.
    extra
        Further outputs, such as ``["age", "density"]``, or ``"all"``.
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
        estimator = Estimator.load(model, parallax_offset, extra_names(extra))
        options = estimator.read_options(
            columns or {}, unit_names(units), column_names(keep), constants
        )
        if is_a(table, "dask.dataframe", "DataFrame"):
            return estimate_lazily(table, estimator, options)
        return estimate_table(table, estimator, options)
