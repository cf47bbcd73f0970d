"""From a table's header to a plan: its columns, their units, whether they suffice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from stellar_dask.arrow import described
from stellar_dask.catalogs.columns import names
from stellar_dask.catalogs.columns.matching import (
    Match,
    Matcher,
    named_column,
    stated_unit,
)
from stellar_dask.catalogs.columns.passthrough import copied_columns
from stellar_dask.catalogs.columns.units import (
    Conversion,
    UnitError,
    conversion,
    is_blank_unit,
    split_unit,
)
from stellar_dask.catalogs.layout import ColumnPlan, Operation, ReadOptions, Step, Term
from stellar_dask.errors import InputError
from stellar_dask.inputs import (
    INPUT_COLUMNS,
    INPUTS,
    replaced_by,
    sufficient_sets,
    with_names,
)
from stellar_dask.schema import ARCHIVE_MATCH_COLUMN, POSITION_COLUMNS

_RESEMBLANCES = {
    "luminosity": "lum|^l$",
    "teff": "teff|temp|^t$",
    "logg": "logg|grav",
    "phot_g_mean_mag": "^g$|g_?mag",
    "parallax": "plx|parallax",
    "distance": "dist",
}
_MOST_COLUMNS_LISTED = 30

STANDARD_UNITS = {
    name: column.unit for name, column in INPUT_COLUMNS.items()
} | names.HELPER_UNITS
_DERIVATIONS = {
    "bp_rp": (
        (Operation.DIFFERENCE, "phot_bp_mean_mag", "phot_rp_mean_mag"),
        (Operation.SUM, "bp_g", "g_rp"),
    ),
    "parallax_error": ((Operation.RATIO, "parallax", "parallax_over_error"),),
}


def require_sufficient(
    steps: Sequence[Step],
    inputs: frozenset[str],
    schema: pa.Schema,
    options: ReadOptions,
) -> None:
    if sufficient_sets(inputs):
        return
    found = [
        step.name if step.formula == step.name else f"{step.name} ({step.formula})"
        for step in steps
    ]
    absent = [
        f"There is no column '{theirs}' for --column {name}={theirs}."
        for name, theirs in options.columns.items()
        if theirs and not named_column(schema.names, theirs)
    ]
    lines = [
        "too few columns for a mass or a radius.",
        *absent,
        f"Recognised: {', '.join(found) or 'none'}.",
        f"Its columns: {listing(schema.names)}.",
        "Any one of these would do:",
        *(f"  {with_names(words)}" for words in sufficient_sets(options.wanted)),
        _advice(steps, schema.names, options.wanted - inputs),
    ]
    raise InputError("\n".join(lines))


def listing(columns: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40])[1:-1] for name in columns[:_MOST_COLUMNS_LISTED])
    rest = len(columns) - _MOST_COLUMNS_LISTED
    return f"{shown} and {rest} more" if rest > 0 else shown


def _advice(steps: Sequence[Step], columns: list[str], lacking: frozenset[str]) -> str:
    used = {term.column for step in steps for term in step.terms}
    advice = "Name a column with --column NAME=THEIRS"
    for name, pattern in _RESEMBLANCES.items():
        for column in columns if name in lacking else ():
            is_longitude = column.lower() == "l" and {"b", "B"} & set(columns)
            if re.search(pattern, column.lower()) and not (
                column in used or is_longitude
            ):
                return f"{advice}; if it is one, --column '{name}={column}'."
    if "phot_g_mean_mag" in lacking and re.search(
        "source_?id|gaia", " ".join(columns).lower()
    ):
        return f"{advice}, or get Gaia's columns with: stellar-dask fetch --ids FILE."
    return f"{advice}."


def plan_columns(
    schema: pa.Schema, options: ReadOptions
) -> tuple[ColumnPlan, list[str]]:
    """How to read a table with this header, and what to tell the user about it."""
    units = tuple((column.name, stated_unit(column)) for column in schema)
    title = (schema.metadata or {}).get(b"title", b"").decode(errors="replace")
    return plan_from_units(units, title, options)


@lru_cache(maxsize=64)
def plan_from_units(
    units: tuple[tuple[str, str], ...], title: str, options: ReadOptions
) -> tuple[ColumnPlan, list[str]]:
    """The same from each column's name and unit, which many files share."""
    schema = pa.schema(described(name, pa.null(), unit) for name, unit in units)
    matcher = Matcher(schema, title, options)
    wanted = options.wanted - replaced_by(options.constants)
    planner = _Planner(matcher, replace(options, wanted=wanted))
    steps = tuple(planner.steps())
    inputs = frozenset(step.name for step in steps) & wanted
    if options.require_inputs:
        require_sufficient(steps, inputs.union(options.constants), schema, options)

    source_id = matcher.find("source_id")
    columns = set(schema.names)
    asked = (*options.keep, *options.columns.values(), *options.units)
    column_plan = ColumnPlan(
        steps=steps,
        inputs=inputs,
        constants=options.constants,
        id_column=source_id.heading.column if source_id else None,
        masks={name: f"{name}.mask" for name in columns if f"{name}.mask" in columns},
        match_column=named_column(schema.names, ARCHIVE_MATCH_COLUMN),
        found=frozenset(name for name in asked if named_column(schema.names, name)),
        older_passbands=planner.has_older_passbands(),
    )
    copied = copied_columns(schema, column_plan, matcher.name_column(), options)
    notes = [each.note for each in matcher.catalogues if not each.older_passbands]
    return replace(column_plan, copied=copied), notes


class _Planner:
    def __init__(self, matcher: Matcher, options: ReadOptions) -> None:
        self._matcher = matcher
        self._options = options

    def steps(self) -> Iterator[Step]:
        wanted = self._options.wanted | POSITION_COLUMNS.keys()
        for name, each in INPUTS.items():
            if name not in wanted:
                continue
            match = self._matcher.find(name)
            if match is None:
                yield from self._derived(name)
                continue
            value = self._term(name, match)
            yield Step(name, (value,))
            if any(column.name in wanted for column in each.columns[1:]):
                errors = list(self._errors(name, match, value))
                yield from (step for step in errors if step.name in wanted)
                if not errors and each.error_name in wanted:
                    yield from self._derived(each.error_name)

    def has_older_passbands(self) -> bool:
        if "phot_g_mean_mag" not in self._options.wanted:
            return False
        match = self._matcher.find("phot_g_mean_mag")
        if match is None:
            return False
        column = match.heading.column.lower()
        older = any(each.older_passbands for each in self._matcher.catalogues)
        return "dr2" in column or (older and "dr3" not in column)

    def _derived(self, name: str) -> Iterator[Step]:
        if self._options.columns.get(name) == "":
            return
        for operation, left, right in _DERIVATIONS.get(name, ()):
            first, second = self._matcher.find(left), self._matcher.find(right)
            if first and second:
                terms = (self._term(left, first), self._term(right, second))
                yield Step(name, terms, operation)
                return

    def _errors(self, name: str, match: Match, value: Term) -> Iterator[Step]:
        """A value's `_error`, or its bounds where its unit makes errors lopsided."""
        error_name, sides = INPUTS[name].error_name, (f"{name}_lower", f"{name}_upper")
        has_bounds = sides[0] in INPUT_COLUMNS
        bounds = self._matcher.bounds(match) if has_bounds else []
        for side, bound in zip(sides, bounds, strict=False):
            if bound:
                yield Step(side, (self._companion(side, bound, match, value),))
        if error_name not in INPUT_COLUMNS:
            return
        offsets = self._matcher.offsets(match)
        error = None if offsets else self._matcher.error(match)
        found = offsets or ((error, error) if error else ())
        terms = [self._companion(error_name, each, match, value) for each in found]
        floor_dex = match.rule.floor_dex
        is_plain = error and terms[0].conversion.is_linear and not floor_dex
        if terms and (is_plain or not has_bounds):
            terms = [replace(t, conversion=t.conversion.of_errors) for t in terms]
            if offsets:
                yield Step(error_name, tuple(terms), Operation.MEAN)
            else:
                yield Step(error_name, (terms[0],))
        elif (terms or floor_dex) and not any(bounds):
            operations = (Operation.BELOW, Operation.ABOVE)
            for at, side in enumerate(sides):
                yield Step(
                    side, (value, *terms[at : at + 1]), operations[at], floor_dex
                )

    def _override(self, name: str, match: Match) -> str | None:
        units = self._options.units
        by_column = {theirs.lower(): unit for theirs, unit in units.items()}
        return units.get(name, by_column.get(match.heading.column.lower()))

    def _companion(self, name: str, match: Match, of: Match, value: Term) -> Term:
        """An error or a bound, in its value's unit unless it says otherwise."""
        unit = match.heading.unit
        follows = unit == of.heading.unit or is_blank_unit(unit)
        is_alike = match.rule.unit == of.rule.unit or name in self._matcher.chosen
        if follows and is_alike and self._override(name, match) is None:
            return replace(value, column=match.heading.column)
        return self._term(name, match, STANDARD_UNITS[of.rule.name])

    def _term(self, name: str, match: Match, target: str | None = None) -> Term:
        column, implied = match.heading.column, match.rule.unit
        target = STANDARD_UNITS[name] if target is None else target
        unit = self._override(name, match)
        is_vouched = unit is not None
        if unit is None:
            unit = match.heading.unit
            if is_blank_unit(unit):
                unit = implied or target
            elif implied and not split_unit(unit)[1]:
                unit = f"dex({unit})"  # As in `logL` with the unit solLum.
        try:
            way = conversion(unit, target) if target else Conversion()
        except UnitError as error:
            raise InputError(
                f"column '{column}', taken for {name}, has the unit '{unit}', which "
                f"{error}. Give its true unit with --unit {name}=UNIT, or another "
                f"column with --column {name}=THEIRS, or none with --column {name}=."
            ) from None
        return Term(column, unit, way, is_vouched)
