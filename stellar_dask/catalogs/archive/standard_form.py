"""An archive's answer under standard names and in standard units."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from stellar_dask.arrow import arrow_array, arrow_field
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.archive.settings import ArchiveSettings
from stellar_dask.catalogs.faults import reading_errors
from stellar_dask.catalogs.identifiers import source_ids
from stellar_dask.catalogs.judging import judge
from stellar_dask.catalogs.mapping import plan_recipe
from stellar_dask.catalogs.recipe import Operation, Recipe
from stellar_dask.catalogs.source import ReadOptions
from stellar_dask.catalogs.standardise import Columns
from stellar_dask.errors import ArchiveError
from stellar_dask.schema import IDENTITY_COLUMNS, INPUT_COLUMNS

_EVERY_INPUT = frozenset(INPUT_COLUMNS)


def read_options(
    settings: ArchiveSettings,
    wanted: frozenset[str] = _EVERY_INPUT,
    require_inputs: bool = False,
) -> ReadOptions:
    return ReadOptions(
        wanted, settings.columns, settings.units, require_inputs=require_inputs
    )


def renamed_columns(recipe: Recipe) -> dict[str, str]:
    """The columns that are standard ones by another name, or by the same."""
    copies = (step for step in recipe.steps if step.operation is Operation.COPY)
    renamed = {step.terms[0].column: step.name for step in copies}
    return renamed | ({recipe.id_column: "source_id"} if recipe.id_column else {})


def query_in_standard_form(answer: pa.Table, settings: ArchiveSettings) -> pa.Table:
    """All that a user's query gave, with the columns that we know made standard."""
    with reading_errors("The query's answer"):
        recipe, _ = plan_recipe(answer.schema, read_options(settings))
    inputs = tuple(step.name for step in recipe.steps)
    taken = {*renamed_columns(recipe), *inputs}
    extras = [name for name in answer.column_names if name not in taken]
    return standard_form(answer, answer.schema, settings, inputs, extras)


@np.errstate(all="ignore")
def standard_form(
    table: pa.Table,
    schema: pa.Schema,
    settings: ArchiveSettings,
    inputs: Sequence[str],
    extras: Sequence[str],
) -> pa.Table:
    """The id, `inputs` in standard units at the archive's precision, and `extras`."""
    with reading_errors("The archive's answer"):
        recipe, _ = plan_recipe(schema, read_options(settings))
        steps = tuple(step for step in recipe.steps if step.name in inputs)
        recipe, _ = judge(table, Recipe(steps, id_column=recipe.id_column))
    columns, fields, arrays = Columns(table, recipe), [], []
    if recipe.id_column:
        ids, lost = source_ids(columns.array(recipe.id_column))
        if lost is not None and lost.any():
            raise ArchiveError(f"The archive gave {recipe.id_column} rounded.")
        fields.append(arrow_field(IDENTITY_COLUMNS["source_id"]))
        arrays.append(ids)
    for step in recipe.steps:
        values = columns.evaluate(step)
        arrays.append(arrow_array(values, ~np.isnan(values)))
        fields.append(arrow_field(INPUT_COLUMNS[step.name]).with_type(arrays[-1].type))
    for name in (*recipe.copied.values(), *extras):
        array = cells.whole(table[name])
        if pa.types.is_floating(array.type):  # In a VOTable, NaN means null.
            array = cells.where(~np.isnan(cells.numbers(array)[0]), array)
        fields.append(table.schema.field(name))
        arrays.append(array)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))
