"""Which columns to select and tables to join, and the answer in standard names."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stellar_dask.archive.settings import SERVICES, ArchiveSettings
from stellar_dask.archive.tap import Client
from stellar_dask.arrow import arrow_array, arrow_field
from stellar_dask.callbacks import Log
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.mapping import plan_columns
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.columns.sample import check_sample, sample_columns
from stellar_dask.catalogs.identifiers import source_ids
from stellar_dask.catalogs.layout import ColumnPlan, Operation, ReadOptions
from stellar_dask.catalogs.standardise import Columns
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import ArchiveError, InputError, SettingsError
from stellar_dask.inputs import INPUT_COLUMNS
from stellar_dask.schema import IDENTITY_COLUMNS, POSITION_COLUMNS

_EVERY_INPUT = frozenset(INPUT_COLUMNS)

_PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]*")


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
            name: name if _PLAIN_NAME.fullmatch(name) else f"column_{at}"
            for at, name in enumerate(self.pulled)
        }

    def in_standard_form(self, answer: pa.Table) -> pa.Table:
        given = [named_column(answer.column_names, a) for a in self._aliases().values()]
        if None in given:
            absent = self.pulled[given.index(None)]
            raise ArchiveError(f"The archive's answer lacks the column {absent}.")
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
    references = _references(client, table)
    source, joined = _with_joins(client, settings, references)
    if joined:
        references = {n: f"{table}.{text}" for n, text in references.items()} | joined
    column_plan = _plan_for(list(references), settings, wanted)
    renamed = renamed_columns(column_plan)
    named = {name.strip().lower() for name in (*keep, *joined)}
    steps = [
        s for s in column_plan.steps if s.name in {*wanted, *POSITION_COLUMNS, *named}
    ]
    inputs = tuple(step.name for step in steps)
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
    if column_plan.older_passbands or settings.source_release == "DR2":
        # By these the reader knows the photometry's release, and flags it.
        extras += sample_columns(list(references), ColumnPlan())
    used = [term.column for step in steps for term in step.terms]
    pulled = tuple(dict.fromkeys([str(column_plan.id_column), *used, *extras]))
    extra_columns = tuple(dict.fromkeys(extras))
    return Pull(
        settings, source, source, references, column_plan, inputs, pulled, extra_columns
    )


def report_absent(pull: Pull, wanted: frozenset[str], log: Log) -> None:
    """Name Gaia's columns that the model would use, but this table has not."""
    gaias = [name for name in wanted if re.match("parallax|ruwe|phot_|bp_rp", name)]
    if absent := sorted(set(gaias) - set(pull.inputs)):
        log(f"{pull.settings.source_table} has no {', '.join(absent)}.")


def _references(client: Client, table: str) -> dict[str, str]:
    listed = client.column_names(table)
    if not listed:
        raise ArchiveError(
            f"The archive lists no table {table} in its TAP_SCHEMA. Name the table "
            "with --table, or check the service's address."
        )
    return {
        name.strip('"'): name
        if _PLAIN_NAME.fullmatch(name)
        else '"{}"'.format(name.strip('"').replace('"', '""'))
        for name in listed
    }


def _with_joins(
    client: Client, settings: ArchiveSettings, references: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The FROM clause, and the joined columns' references by name."""
    source, service = settings.source_table, SERVICES[settings.service]
    joins = [(j.table, {c.lower(): c for c in j.columns}) for j in settings.join]
    if settings.flame:
        joins.append((service.flame_table, service.flame_columns))
    joined: dict[str, str] = {}
    for number, (table, columns) in enumerate(joins, 1):
        theirs, alias = _references(client, table), f"joined_{number}"
        selected = [f"{_id_reference(theirs, table, settings)} AS {alias}_id"]
        for name, column in columns.items():
            plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
            selected.append(f"{theirs[_column(column, theirs, table)]} AS {plain}")
            joined[plain] = f"{alias}.{plain}"
        # A subquery hides the table's other columns, which would make a user's
        # condition on teff_gspphot, say, ambiguous.
        main_id = _id_reference(references, settings.source_table, settings)
        source += (
            f" LEFT OUTER JOIN (SELECT {', '.join(selected)} FROM {table}) AS {alias}"
            f" ON {settings.source_table}.{main_id} = {alias}.{alias}_id"
        )
    return source, joined


def _id_reference(
    references: Mapping[str, str], table: str, settings: ArchiveSettings
) -> str:
    for name in (settings.columns.get("source_id", ""), "source_id", "Source"):
        if column := named_column(list(references), name):
            return references[column]
    raise InputError(f"{table} has no source_id to join by.")


def _plan_for(
    names: Sequence[str], settings: ArchiveSettings, wanted: frozenset[str]
) -> ColumnPlan:
    table = settings.source_table
    for theirs in filter(None, settings.columns.values()):
        _column(theirs, names, table)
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


def _column(name: str, columns: Sequence[str] | Mapping[str, str], table: str) -> str:
    if column := named_column(list(columns), name):
        return column
    near = difflib.get_close_matches(name, list(columns), n=3)
    hint = f"Did you mean {' or '.join(near)}?" if near else "Check its spelling."
    raise SettingsError(f"{table} has no column '{name}'. {hint}")


def _extra_column(
    name: str, references: Mapping[str, str], renamed: Mapping[str, str], table: str
) -> str:
    column = _column(name, references, table)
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
    inputs = tuple(step.name for step in column_plan.steps)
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
    with reading_errors("The archive's answer"):
        column_plan, _ = plan_columns(schema, read_options(settings))
        steps = tuple(step for step in column_plan.steps if step.name in inputs)
        column_plan, _ = check_sample(
            table, ColumnPlan(steps, id_column=column_plan.id_column)
        )
    columns, fields, arrays = Columns(table, column_plan), [], []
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
    for name in (*column_plan.copied.values(), *extras):
        array = cells.whole(table[name])
        if pa.types.is_floating(array.type):  # In a VOTable, NaN means null.
            array = cells.where(~np.isnan(cells.numbers(array)[0]), array)
        fields.append(table.schema.field(name))
        arrays.append(array)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))
