"""Which columns to select, and the answer in standard names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stellar_dask.archive.joins import (
    INFRARED_COLUMNS,
    PLAIN_NAME,
    JoinedTables,
    existing_column,
)
from stellar_dask.archive.releases import DR4_COLUMN
from stellar_dask.archive.settings import ArchiveSettings
from stellar_dask.archive.tap import Client
from stellar_dask.arrow import arrow_array, arrow_field
from stellar_dask.callbacks import Log
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.mapping import plan_columns
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.columns.sample import check_sample, sample_columns
from stellar_dask.catalogs.identifiers import source_ids
from stellar_dask.catalogs.layout import ColumnPlan, Operation, ReadOptions
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import ArchiveError, InputError, SettingsError
from stellar_dask.inputs import INPUT_COLUMNS, INPUTS
from stellar_dask.schema import IDENTITY_COLUMNS, POSITION_COLUMNS

_EVERY_INPUT = frozenset(INPUT_COLUMNS)


def read_options(
    settings: ArchiveSettings,
    wanted: frozenset[str] = _EVERY_INPUT,
    require_inputs: bool = False,
) -> ReadOptions:
    return ReadOptions(
        wanted, settings.columns, settings.units, require_inputs=require_inputs
    )


@dataclass(frozen=True)
class Pull:
    """A SELECT list and its FROM clause, checked against TAP_SCHEMA."""

    settings: ArchiveSettings
    source: str
    counted_source: str
    references: Mapping[str, str]  # Every column on offer: how ADQL names it.
    column_plan: ColumnPlan
    inputs: tuple[str, ...]  # The standard columns that pieces will have.
    pulled: tuple[str, ...]
    extras: tuple[str, ...]  # Pulled for the user, and written as they come.

    def reference(self, standard_name: str) -> str:
        if standard_name == "source_id":
            return self.references[str(self.column_plan.id_column)]
        [step] = (step for step in self.column_plan.steps if step.name == standard_name)
        return self.references[step.terms[0].column]

    @property
    def select_list(self) -> str:
        return ", ".join(
            self.references[name] + f" AS {alias}" * (alias != name)
            for name, alias in self._aliases().items()
        )

    def _aliases(self) -> dict[str, str]:
        # Servers differ in how they hand back a name with capitals or punctuation.
        return {
            name: name if PLAIN_NAME.fullmatch(name) else f"column_{at}"
            for at, name in enumerate(self.pulled)
        }

    def in_standard_form(self, answer: pa.Table) -> pa.Table:
        given = [named_column(answer.column_names, a) for a in self._aliases().values()]
        if None in given:
            absent = self.pulled[given.index(None)]
            raise ArchiveError(f"The archive's response lacks the column {absent}.")
        table = answer.select(given).rename_columns(list(self.pulled))
        # What a name means can hang on columns that are on offer but not pulled.
        fields = {name: pa.field(name, pa.null()) for name in self.references}
        fields |= {field.name: field for field in table.schema}
        schema = pa.schema(fields.values())
        return standard_form(table, schema, self.settings, self.inputs, self.extras)


def choose_columns(
    client: Client,
    settings: ArchiveSettings,
    wanted: frozenset[str],
    keep: Sequence[str],
) -> Pull:
    """The model's inputs that the table has, and the columns that the user names."""
    table = settings.source_table
    tables = JoinedTables(client, settings, wanted)
    references = tables.references
    column_plan = _plan_for(list(references), settings, wanted)
    renamed = renamed_columns(column_plan)
    # A joined column that is taken for an input comes under the input's name.
    joined = [renamed.get(name, name) for name in tables.asked_for]
    named = {name.strip().lower() for name in (*keep, *joined)}
    for name in settings.columns.keys() & INPUTS.keys():
        named.update(column.name for column in INPUTS[name].columns)
    named.update(settings.columns, [DR4_COLUMN])
    infrared = frozenset(INFRARED_COLUMNS)
    wanted = wanted | infrared if settings.infrared else wanted - infrared
    steps = [
        s for s in column_plan.steps if s.name in {*wanted, *POSITION_COLUMNS, *named}
    ]
    inputs = _with_release_shown([step.name for step in steps], tables.release)
    if settings.cone and not POSITION_COLUMNS.keys() <= set(inputs):
        raise InputError(
            f"{table} has no position for the cone. Name its columns with --column "
            "ra=THEIRS --column dec=THEIRS."
        )
    extras = [
        _extra_column(name, references, renamed, table)
        for name in (*keep, *joined)
        if name.strip().lower() not in ("source_id", *inputs)
    ]
    if "DR2" in (*column_plan.releases, tables.release):
        # By these the reader knows the photometry's release, and flags it.
        extras += sample_columns(list(references), ColumnPlan())
    used = [term.column for step in steps for term in step.terms]
    pulled = tuple(dict.fromkeys([str(column_plan.id_column), *used, *extras]))
    return Pull(
        settings,
        tables.source,
        tables.counted_source,
        references,
        column_plan,
        inputs,
        pulled,
        tuple(dict.fromkeys(extras)),
    )


def _with_release_shown(inputs: Sequence[str], release: str) -> tuple[str, ...]:
    """DR4's rows always get its own column, if only of nulls, to be known by."""
    return tuple(dict.fromkeys([*inputs, *[DR4_COLUMN] * (release == "DR4")]))


def report_absent(pull: Pull, wanted: frozenset[str], log: Log) -> None:
    """Name Gaia's columns that the model would use, but this table has not."""
    gaias = [name for name in wanted if re.match("parallax|ruwe|phot_|bp_rp", name)]
    if absent := sorted(set(gaias) - set(pull.inputs)):
        log(f"{pull.settings.source_table} has no {', '.join(absent)}.")


def _plan_for(
    names: Sequence[str], settings: ArchiveSettings, wanted: frozenset[str]
) -> ColumnPlan:
    table = settings.source_table
    for theirs in filter(None, settings.columns.values()):
        existing_column(theirs, names, table)
    schema = pa.schema([pa.field(name, pa.null()) for name in names])
    with reading_errors(table):
        # An id list may bring what the table lacks.
        plan_columns(schema, read_options(settings, wanted, not settings.ids))
        column_plan, _ = plan_columns(schema, read_options(settings))
    if not column_plan.id_column:
        raise InputError(
            f"{table} has no source_id. Name an integer id with --column "
            "source_id=THEIRS, or fetch with --query."
        )
    return column_plan


def _extra_column(
    name: str, references: Mapping[str, str], renamed: Mapping[str, str], table: str
) -> str:
    column = existing_column(name, references, table)
    if column in renamed:
        # Away from its catalogue, VizieR's Teff would pass for the user's own.
        raise SettingsError(
            f"The column {column} is fetched as {renamed[column]}: keep that name."
        )
    return column


def renamed_columns(column_plan: ColumnPlan) -> dict[str, str]:
    """The columns that are standard ones by another name, or by the same."""
    copies = (step for step in column_plan.steps if step.operation is Operation.COPY)
    renamed = {step.terms[0].column: step.name for step in copies}
    return renamed | (
        {column_plan.id_column: "source_id"} if column_plan.id_column else {}
    )


def query_in_standard_form(answer: pa.Table, settings: ArchiveSettings) -> pa.Table:
    """All that a user's query gave, with the columns that we know made standard."""
    with reading_errors("The query's answer"):
        column_plan, _ = plan_columns(answer.schema, read_options(settings))
    names = [step.name for step in column_plan.steps]
    inputs = _with_release_shown(names, settings.source_release)
    taken = {*renamed_columns(column_plan), *inputs}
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
    with reading_errors("The archive's response"):
        column_plan, _ = plan_columns(schema, read_options(settings))
        steps = tuple(step for step in column_plan.steps if step.name in inputs)
        columns, _ = check_sample(
            table, ColumnPlan(steps, id_column=column_plan.id_column)
        )
    column_plan, fields, arrays = columns.plan, [], []
    if column_plan.id_column:
        ids, lost = source_ids(columns.array(column_plan.id_column))
        if lost is not None and lost.any():
            raise ArchiveError(f"The archive gave {column_plan.id_column} rounded.")
        fields.append(arrow_field(IDENTITY_COLUMNS["source_id"]))
        arrays.append(ids)
    for step in column_plan.steps:
        values = columns.evaluate(step)
        arrays.append(arrow_array(values, ~np.isnan(values)))
        fields.append(arrow_field(INPUT_COLUMNS[step.name]).with_type(arrays[-1].type))
    if DR4_COLUMN in inputs and DR4_COLUMN not in (field.name for field in fields):
        arrays.append(pa.nulls(len(table), pa.float32()))
        fields.append(arrow_field(INPUT_COLUMNS[DR4_COLUMN]).with_type(pa.float32()))
    for name in (*column_plan.copied.values(), *extras):
        array = cells.whole(table[name])
        if pa.types.is_floating(array.type):  # In a VOTable, NaN means null.
            array = cells.nan_as_null(array)
        fields.append(table.schema.field(name))
        arrays.append(array)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))
