"""Checks of whole columns, made once from a table's first rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stellar_dask.catalogs import cells, identifiers
from stellar_dask.catalogs.columns import plausibility
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.columns.names import OPTIONAL
from stellar_dask.catalogs.columns.passthrough import free_name
from stellar_dask.catalogs.columns.releases import (
    RELEASE_COLUMNS,
    RELEASES,
    rows_by_release,
)
from stellar_dask.catalogs.columns.units import Conversion, Numbers
from stellar_dask.catalogs.layout import ColumnPlan, Step, Term
from stellar_dask.catalogs.standardise import Columns
from stellar_dask.errors import InputError
from stellar_dask.inputs import INPUTS

SAMPLE_ROWS = 10_000
ROUNDED_IDS_NOTE = (
    "The ids in '{}' were rounded, as a spreadsheet or a floating-point column does, "
    "so source_id is null and the rows are flagged rounded_id. Export the ids as text."
)


def sample_columns(columns: Sequence[str], column_plan: ColumnPlan) -> list[str]:
    """The columns that `check_sample` looks at."""
    release = filter(None, (named_column(columns, name) for name in RELEASE_COLUMNS))
    marks = (*release, *column_plan.release_marks)
    return list(dict.fromkeys([*column_plan.columns, *marks]))


@np.errstate(all="ignore")
def check_sample(
    sample: pa.Table, column_plan: ColumnPlan
) -> tuple[Columns, list[str]]:
    """Refuse columns that cannot be what they are named; settle ids and passbands."""
    notes: list[str] = []
    columns = Columns(sample, column_plan)
    column_plan = _with_gravity_settled(columns, _with_readable_columns(columns, notes))
    columns = columns.following(column_plan)
    values = columns.values
    for step in column_plan.steps:
        plausibility.require_plausible(step, values)
        is_believed = step.terms[0].is_chosen or step.terms[0].is_vouched
        cause = plausibility.doubt(step.name, values)
        if cause and step.name in column_plan.inputs and not is_believed:
            notes.append(f"Column '{step.formula}' is unused, since {cause}.")
            column_plan = _without(column_plan, step.name)
    column_plan = _with_distance_settled(column_plan, values, notes)
    columns = columns.following(column_plan)
    values = columns.values
    notes += (
        plausibility.impossible_cells(s, values[s.name]) for s in column_plan.steps
    )
    column_plan = _with_release_settled(sample, column_plan)
    if "phot_g_mean_mag" in values:
        notes += (RELEASES[release].note for release in column_plan.releases)
    if column_plan.id_column:
        ids = columns.array(column_plan.id_column)
        if identifiers.are_names(ids):
            column_plan = _with_ids_as_names(column_plan, column_plan.id_column)
        else:
            column_plan = replace(column_plan, ids_rounded=identifiers.are_rounded(ids))
            if column_plan.ids_rounded or _has_rounded_cells(ids):
                notes.append(ROUNDED_IDS_NOTE.format(column_plan.id_column))
    return columns.following(column_plan), list(filter(None, notes))


def _with_readable_columns(columns: Columns, notes: list[str]) -> ColumnPlan:
    sample, column_plan = columns.table, columns.plan
    if column_plan.id_column:
        _require_scalars(sample, column_plan.id_column)
    for step in column_plan.steps:
        try:
            for term in step.terms:
                _require_scalars(sample, term.column)
                _require_numbers(columns, step, term)
        except InputError as error:
            if step.name not in OPTIONAL or step.terms[0].is_chosen:
                raise
            notes.append(f"No {step.name} is read: {error}")
            column_plan = _without(column_plan, step.name)
    return column_plan


def _without(column_plan: ColumnPlan, name: str) -> ColumnPlan:
    gone = (
        {column.name for column in INPUTS[name].columns} if name in INPUTS else {name}
    )
    steps = tuple(step for step in column_plan.steps if step.name not in gone)
    return replace(column_plan, steps=steps, inputs=column_plan.inputs - gone)


def _with_distance_settled(
    column_plan: ColumnPlan, values: Mapping[str, Numbers], notes: list[str]
) -> ColumnPlan:
    if not {"distance", "parallax"} <= column_plan.inputs:
        return column_plan
    [term] = (step.terms[0] for step in column_plan.steps if step.name == "distance")
    offset_mas = None if term.is_chosen else plausibility.restating_offset_mas(values)
    if offset_mas is not None:
        notes.append(
            f"Column '{term.column}' is only the inverse of the parallax, so the "
            "parallax and its error are used instead."
        )
    return replace(column_plan, restating_offset_mas=offset_mas)


def _with_release_settled(sample: pa.Table, column_plan: ColumnPlan) -> ColumnPlan:
    for column in column_plan.release_marks:
        marks = cells.whole(sample[column])
        is_bare_id = column == column_plan.id_column and not cells.is_text(marks.type)
        if found := () if is_bare_id else tuple(rows_by_release(marks)):
            each_row = column if len(found) > 1 else None
            return replace(column_plan, releases=found, release_column=each_row)
    return column_plan


def _require_scalars(sample: pa.Table, column: str) -> None:
    kind = sample.schema.field(column).type
    if not cells.can_hold_numbers(kind):
        raise InputError(
            f"column '{column}' holds {kind}, not one number for each row. Name "
            "another with --column NAME=THEIRS."
        )


def _has_rounded_cells(ids: pa.Array) -> bool:
    if cells.is_text(ids.type):
        return bool(cells.matches(ids, r".*\d[eE]\+?\d+\s*").any())
    lost = identifiers.source_ids(ids)[1]
    return lost is not None and bool(lost.any())


def _with_ids_as_names(column_plan: ColumnPlan, column: str) -> ColumnPlan:
    copied = dict(column_plan.copied)
    if column not in copied.values():
        copied = {free_name(column, list(copied)): column} | copied
    return replace(column_plan, id_column=None, copied=copied)


def _with_gravity_settled(columns: Columns, column_plan: ColumnPlan) -> ColumnPlan:
    """Tables label log g with cm/s2 more often than they give gravity itself."""
    linear = Conversion(to_log=True)
    logarithms = set()
    for step in column_plan.steps:
        term = step.terms[0]
        if step.name in ("logg", "logg_gspphot") and term.conversion == linear:
            values = columns.raw(term, step.name)
            if (values > 10).sum() <= (values <= 10).sum():
                logarithms.add(term.unit)

    def settled(term: Term) -> Term:
        if term.conversion != linear or term.unit not in logarithms:
            return term
        return replace(
            term, unit=f"dex({term.unit})", conversion=Conversion(1.0, True, True)
        )

    steps = (replace(s, terms=tuple(map(settled, s.terms))) for s in column_plan.steps)
    return replace(column_plan, steps=tuple(steps)) if logarithms else column_plan


def _require_numbers(columns: Columns, step: Step, term: Term) -> None:
    if not cells.is_text(columns.array(term.column).type):
        return
    readable = np.count_nonzero(~np.isnan(columns.raw(term, step.name)))
    unreadable = columns.unreadable.get(term.column)
    fewest = max(plausibility.FEWEST_VALUES, 9 * readable)
    if unreadable is not None and unreadable.sum() >= fewest:
        row = int(unreadable.argmax())
        cell = cells.trimmed(columns.array(term.column))[row].as_py()
        raise InputError(
            f"column '{term.column}', taken for {step.name}, holds text such as "
            f"{cell[:40]!r} (data row {row + 1}). Write plain numbers, with no "
            "thousands separators or units and any minus sign in front; or name "
            f"another column with --column {step.name}=THEIRS, or none with "
            f"--column {step.name}=."
        )
