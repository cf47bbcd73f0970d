"""Checks of whole columns, made once from a table's first rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stellar_dask.catalogs import cells, identifiers
from stellar_dask.catalogs.columns import names
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.columns.passthrough import free_name
from stellar_dask.catalogs.columns.plausibility import FEWEST_VALUES, require_plausible
from stellar_dask.catalogs.columns.units import Conversion
from stellar_dask.catalogs.layout import ColumnPlan, Step, Term
from stellar_dask.catalogs.standardise import Columns
from stellar_dask.errors import InputError

SAMPLE_ROWS = 10_000
_RELEASE_COLUMNS = ("designation", "solution_id")
ROUNDED_IDS_NOTE = (
    "The ids in '{}' were rounded, as a spreadsheet or a floating-point column does, "
    "so source_id is null and the rows are flagged rounded_id. Export the ids as text."
)


def sample_columns(columns: Sequence[str], column_plan: ColumnPlan) -> list[str]:
    """The columns that `check_sample` looks at."""
    release = [named_column(columns, name) for name in _RELEASE_COLUMNS]
    return list(dict.fromkeys([*column_plan.columns, *filter(None, release)]))


@np.errstate(all="ignore")
def check_sample(
    sample: pa.Table, column_plan: ColumnPlan
) -> tuple[ColumnPlan, list[str]]:
    """Refuse columns that cannot be what they are named; settle ids and passbands."""
    _require_scalars(sample.schema, column_plan)
    column_plan = _with_gravity_settled(Columns(sample, column_plan), column_plan)
    columns = Columns(sample, column_plan)
    values = {step.name: columns.evaluate(step) for step in column_plan.steps}
    for step in column_plan.steps:
        _require_numbers(columns, step)
        require_plausible(step, values)

    notes = []
    if column_plan.id_column:
        ids = columns.array(column_plan.id_column)
        if identifiers.are_names(ids):
            column_plan = _with_ids_as_names(column_plan, column_plan.id_column)
        else:
            column_plan = replace(column_plan, ids_rounded=identifiers.are_rounded(ids))
            if column_plan.ids_rounded or _has_rounded_cells(ids):
                notes.append(ROUNDED_IDS_NOTE.format(column_plan.id_column))
    # A fetch brings fresh photometry, whatever the user's own columns came from.
    may_be_older = "phot_g_mean_mag" in values and not column_plan.match_column
    is_older = may_be_older and (
        column_plan.older_passbands or _is_dr2(sample, column_plan)
    )
    if is_older:
        notes.append(names.OLDER_PASSBANDS_NOTE)
    return replace(column_plan, older_passbands=is_older), notes


def _require_scalars(schema: pa.Schema, column_plan: ColumnPlan) -> None:
    for column in (
        *column_plan.numeric_columns,
        *filter(None, [column_plan.id_column]),
    ):
        kind = schema.field(column).type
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


def _is_dr2(sample: pa.Table, column_plan: ColumnPlan) -> bool:
    marks = rf"\W*(b')?(Gaia DR2 .*|{names.DR2_SOLUTION_ID}\s*)"
    for name in filter(None, (*_RELEASE_COLUMNS, column_plan.id_column)):
        column = named_column(sample.schema.names, name)
        if column and cells.can_hold_numbers(sample[column].type):
            text = cells.whole(sample[column]).drop_null()[:10].cast(pa.string())
            if len(text) and cells.matches(text, marks).all():
                return True
    return False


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
        return Term(term.column, f"dex({term.unit})", Conversion(1.0, True, True))

    steps = (replace(s, terms=tuple(map(settled, s.terms))) for s in column_plan.steps)
    return replace(column_plan, steps=tuple(steps)) if logarithms else column_plan


def _require_numbers(columns: Columns, step: Step) -> None:
    for term in step.terms:
        unreadable = columns.unreadable.get(term.column)
        if unreadable is None or not cells.is_text(columns.array(term.column).type):
            continue
        readable = np.count_nonzero(~np.isnan(columns.raw(term, step.name)))
        if unreadable.sum() >= max(FEWEST_VALUES, 9 * readable):
            row = int(unreadable.argmax())
            cell = cells.trimmed(columns.array(term.column))[row].as_py()
            raise InputError(
                f"column '{term.column}', taken for {step.name}, holds text such as "
                f"{cell[:40]!r} (data row {row + 1}). Write plain numbers, with no "
                "thousands separators or units and any minus sign in front; or name "
                f"another column with --column {step.name}=THEIRS, or none with "
                f"--column {step.name}=."
            )
