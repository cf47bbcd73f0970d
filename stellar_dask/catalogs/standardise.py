"""Follow a column plan: a table's rows become stars in standard names and units."""

import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array
from stellar_dask.batches import Stars
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.cells import Mask
from stellar_dask.catalogs.columns.names import INFRARED_BANDS, OPTIONAL
from stellar_dask.catalogs.columns.passthrough import text_as
from stellar_dask.catalogs.columns.plausibility import is_too_near
from stellar_dask.catalogs.columns.releases import RELEASES, rows_by_release
from stellar_dask.catalogs.columns.units import Conversion, Numbers
from stellar_dask.catalogs.identifiers import source_ids
from stellar_dask.catalogs.layout import Batch, ColumnPlan, Operation, Step, Term
from stellar_dask.catalogs.placeholders import (
    blanked,
    only_measured,
    restates_parallax,
    without_placeholders,
)
from stellar_dask.errors import InputError
from stellar_dask.inputs import INPUT_COLUMNS
from stellar_dask.schema import Flag, Status

# Readers add this column to a table in which some lines could not be split.
MALFORMED_COLUMN = "\0malformed"


class Columns:
    """A table's columns as numbers, each read once."""

    def __init__(self, table: pa.Table, column_plan: ColumnPlan) -> None:
        self.table = table
        self.plan = column_plan
        self._numbers: dict[str, Numbers] = {}
        self._values: dict[str, Numbers] | None = None
        self.unreadable: dict[str, Mask] = {}

    def following(self, column_plan: ColumnPlan) -> "Columns":
        """The same table under a revised plan, with whatever numbers still hold."""
        is_read_alike = (
            column_plan.steps is self.plan.steps
            and column_plan.restating_offset_mas == self.plan.restating_offset_mas
        )
        if not is_read_alike:
            return Columns(self.table, column_plan)
        revised = copy.copy(self)
        revised.plan = column_plan
        return revised

    def array(self, column: str) -> pa.Array:
        array = cells.whole(self.table[column])
        if column not in self.plan.masks:
            return array
        mask = cells.whole(self.table[self.plan.masks[column]]).cast(pa.bool_())
        return cells.where(~cells.truths(mask), array)

    def raw(self, term: Term, name: str) -> Numbers:
        """The numbers as the table has them, with placeholders made NaN."""
        place = term.column + term.part
        if place not in self._numbers:
            degrees = {"ra": 15.0, "dec": 1.0}.get(name, 0.0)
            array = self.array(term.column)
            if term.part and cells.is_text(array.type):
                array = pc.extract_regex(array, term.part).flatten()[0]
            values, unparsed = cells.numbers(
                array, self.plan.decimal_comma, degrees / term.conversion.scale
            )
            is_log = term.conversion.from_log or INPUT_COLUMNS[name].unit == "mag"
            is_signed = name in ("pmra", "pmdec")
            values, infinite = cells.without_sentinels(values, is_log, is_signed)
            faults = [mask for mask in (unparsed, infinite) if mask is not None]
            if faults:
                self.unreadable[term.column] = np.logical_or.reduce(faults)
            self._numbers[place] = values
        return self._numbers[place]

    @property  # Python 3.11's cached_property would let one thread in at a time.
    def values(self) -> dict[str, Numbers]:
        """Every step's numbers, less those that the rest of the row shows up."""
        if self._values is not None:
            return self._values
        values = only_measured({s.name: self.evaluate(s) for s in self.plan.steps})
        for column in self.plan.infrared_quality:
            letters = self.array(column)
            for at, band in enumerate(INFRARED_BANDS):
                if band in values and cells.is_text(letters.type):
                    undetected = rf"\s*[A-Z]{{{at}}}[UX][A-Z]{{{2 - at}}}(-.*)?\s*"
                    rows = cells.matches(letters, undetected)
                    values[band] = blanked(values[band], rows)
        if (offset_mas := self.plan.restating_offset_mas) is not None:
            distance = values["distance"]
            rows = restates_parallax(distance, values["parallax"], offset_mas)
            for name in values:
                if name.startswith("distance"):
                    values[name] = blanked(values[name], rows | (distance <= 0))
        self._values = values
        return values

    def faults(self) -> list[Mask]:
        """For each column that the rows cannot do without, its unreadable cells."""
        is_restated = self.plan.restating_offset_mas is not None
        needed = {
            term.column
            for step in self.plan.steps
            for term in step.terms
            if step.name not in OPTIONAL
            and not (is_restated and step.name.startswith("distance"))
        }
        return [rows for column, rows in self.unreadable.items() if column in needed]

    def evaluate(self, step: Step) -> Numbers:
        if step.operation in (Operation.BELOW, Operation.ABOVE):
            return self._bound(step)
        values = [
            term.conversion(without_placeholders(step, self.raw(term, step.name)))
            for term in step.terms
        ]
        if step.operation is Operation.COPY:
            return values[0]
        # In single precision, so that a CSV and a FITS file of one catalogue agree.
        left, right = (each.astype(np.float32, copy=False) for each in values)
        if step.operation is Operation.SUM:
            return left + right
        if step.operation is Operation.DIFFERENCE:
            return left - right
        if step.operation is Operation.MEAN:
            mean: Numbers = (np.abs(left) + np.abs(right)) / 2
            return mean
        ratio = np.abs(left / right)
        return np.where(np.isinf(ratio), np.float32(np.nan), ratio)

    def _bound(self, step: Step) -> Numbers:
        """The value less or plus its error, taken in the error's own unit."""
        value = step.terms[0].conversion(self.raw(step.terms[0], step.name))
        is_below = step.operation is Operation.BELOW
        sign = -1 if is_below else 1
        bound: Numbers = np.full(len(value), np.nan)
        for error in step.terms[1:]:
            offset = sign * np.abs(self.raw(error, step.name))
            bound = error.conversion(error.conversion.inverse(value) + offset)
        if step.floor_dex:
            dex = Conversion(from_log=True, to_log=step.terms[0].conversion.to_log)
            least = dex(dex.inverse(value) + sign * step.floor_dex)
            bound = (np.fmin if is_below else np.fmax)(bound, least)
        return bound


@np.errstate(all="ignore")
def standardise(columns: Columns, passthrough: pa.Schema) -> Batch:
    """The stars in these rows, and the columns that `passthrough` lists."""
    table, column_plan = columns.table, columns.plan
    values = columns.values
    inputs = {
        name: each.astype(np.float32, copy=False)
        for name, each in values.items()
        if name in column_plan.inputs
    }
    for name, value in column_plan.constants.items():
        inputs[name] = np.full(table.num_rows, value, np.float32)
    flags: dict[Flag, Mask | None] = {}
    arrays = {}
    for field in passthrough:
        if field.name in column_plan.copied:
            arrays[field.name] = _copy(columns, field, column_plan)
        elif field.name == "source_id" and column_plan.id_column:
            arrays[field.name], flags[Flag.ROUNDED_ID] = source_ids(
                columns.array(column_plan.id_column), column_plan.ids_rounded
            )
        else:
            position = values[field.name].astype(np.float64, copy=False)
            arrays[field.name] = arrow_array(position, ~np.isnan(position))
    if "phot_g_mean_mag" in inputs:
        flags |= _passband_flags(columns, column_plan, inputs["phot_g_mean_mag"])

    too_near = (is_too_near(step, values[step.name]) for step in column_plan.steps)
    faults = [(Status.IMPOSSIBLE_VALUE, mask) for mask in too_near if mask is not None]
    faults += [(Status.NOT_A_NUMBER, mask) for mask in columns.faults()]
    if column_plan.match_column:
        words = cells.trimmed(columns.array(column_plan.match_column))
        faults.append((Status.NOT_FOUND, cells.is_among(words, ["not_found"])))
        flags[Flag.FAR_FROM_POSITION] = cells.is_among(words, ["far_from_position"])
    if MALFORMED_COLUMN in table.column_names:
        malformed = cells.truths(columns.array(MALFORMED_COLUMN))
        faults.append((Status.MALFORMED_ROW, malformed))
    stars = Stars(table.num_rows, inputs, _status(faults), _flag_bits(flags))
    return Batch(stars, arrays, passthrough)


def _passband_flags(
    columns: Columns, column_plan: ColumnPlan, magnitudes: Numbers
) -> dict[Flag, Mask]:
    rows: dict[str, Mask | bool] = dict.fromkeys(column_plan.releases, True)
    if column_plan.release_column:
        rows = dict(rows_by_release(columns.array(column_plan.release_column)))
    flags: dict[Flag, Mask] = {}
    for release, its_rows in rows.items():
        if flag := RELEASES[release].flag:
            flags[flag] = flags.get(flag, False) | (its_rows & ~np.isnan(magnitudes))
    return flags


def _copy(columns: Columns, field: pa.Field, column_plan: ColumnPlan) -> pa.Array:
    column = column_plan.copied[field.name]
    array = columns.array(column)
    try:
        if pa.types.is_binary(array.type) and column_plan.is_text:
            return text_as(array, field.type, column_plan.decimal_comma)
        if array.type == pa.float64() and column_plan.is_text:  # As in a padded " nan".
            array = cells.nan_as_null(array)
        return array.cast(field.type)
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise
        raise InputError(
            f"column '{column}' is declared as {field.type} but holds something else "
            f"({error}). Fix the cell, or do not keep the column."
        ) from None


def _status(faults: list[tuple[Status, Mask]]) -> NDArray[np.int8] | None:
    if not faults:
        return None
    status = np.zeros(len(faults[0][1]), np.int8)
    for reason, rows in faults:
        status[rows] = reason
    return status


def _flag_bits(flags: dict[Flag, Mask | None]) -> NDArray[np.int32] | None:
    bits = [rows * np.int32(flag) for flag, rows in flags.items() if rows is not None]
    return np.bitwise_or.reduce(bits) if bits else None
