"""From a table's header to a plan: its columns, their units, whether they suffice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from stellar_dask.arrow import label
from stellar_dask.catalogs.columns import hints, names, releases
from stellar_dask.catalogs.columns.companions import Companions
from stellar_dask.catalogs.columns.headings import (
    is_known,
    plain_headings,
    stated_unit,
)
from stellar_dask.catalogs.columns.matching import Match, Matcher, named_column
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
    NEEDED,
    replaced_by,
    sufficient_sets,
    with_names,
)
from stellar_dask.schema import ARCHIVE_MATCH_COLUMN, POSITION_COLUMNS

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


# Each column's name, unit and description.
Labels = tuple[tuple[str, str, str], ...]


def _require_sufficient(
    steps: Sequence[Step],
    inputs: frozenset[str],
    columns: Sequence[str],
    matcher: Matcher,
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
        if theirs and not named_column(columns, theirs)
    ]
    lacking = (options.wanted & NEEDED) - inputs
    likely = hints.candidates(
        matcher, lacking, ColumnPlan(tuple(steps)).numeric_columns
    )
    advice = "Name a column with --column NAME=THEIRS"
    if likely:
        advice += f"; if it is one, {hints.suggestions(likely)}"
    if "phot_g_mean_mag" in lacking and re.search(
        "source_?id|gaia", " ".join(columns).lower()
    ):
        advice += ", or get Gaia's columns with: stellar-dask fetch --ids FILE"
    shown = listing(columns, [column for each in likely.values() for column in each])
    lines = [
        "too few columns for a mass or a radius.",
        *absent,
        f"Recognised: {', '.join(found) or 'none'}.",
        *matcher.refused.values(),
        f"Its columns: {shown}.",
        "Any one of these would do:",
        *(f"  {with_names(words)}" for words in sufficient_sets(options.wanted)),
        f"{advice}.",
    ]
    raise InputError("\n".join(lines))


def listing(columns: Sequence[str], likely: Sequence[str] = ()) -> str:
    """All the columns or, of many, the likely ones and those with familiar names."""
    shown = list(columns)
    if len(columns) > _MOST_COLUMNS_LISTED:
        shown = list(dict.fromkeys([*likely, *filter(is_known, columns)])) or shown
    shown = shown[:_MOST_COLUMNS_LISTED]
    text = ", ".join(repr(name[:40])[1:-1] for name in shown)
    rest = len(columns) - len(shown)
    return f"{text} and {rest} more" if rest else text


def plan_columns(
    schema: pa.Schema, options: ReadOptions
) -> tuple[ColumnPlan, list[str]]:
    """How to read a table with this header, and what to tell the user about it."""
    labels = tuple((c.name, stated_unit(c), label(c, "description")) for c in schema)
    title = (schema.metadata or {}).get(b"title", b"").decode(errors="replace")
    return plan_from_labels(labels, title, options)


@lru_cache(maxsize=64)
def plan_from_labels(
    labels: Labels, title: str, options: ReadOptions
) -> tuple[ColumnPlan, list[str]]:
    """The same from what the header says, which many files share."""
    columns = [name for name, _, _ in labels]
    matcher = Matcher(plain_headings(labels), title, options)
    wanted = options.wanted - replaced_by(options.constants)
    planner = _Planner(matcher, replace(options, wanted=wanted))
    steps = tuple(planner.steps())
    inputs = frozenset(step.name for step in steps) & wanted
    if options.require_inputs:
        given = inputs.union(options.constants)
        _require_sufficient(steps, given, columns, matcher, options)

    source_id = matcher.find("source_id")
    present = set(columns)
    asked = (*options.keep, *options.columns.values(), *options.units)
    column_plan = ColumnPlan(
        steps=steps,
        inputs=inputs,
        constants=options.constants,
        id_column=source_id.heading.column if source_id else None,
        masks={name: f"{name}.mask" for name in columns if f"{name}.mask" in present},
        match_column=named_column(columns, ARCHIVE_MATCH_COLUMN),
        found=frozenset(name for name in asked if named_column(columns, name)),
        infrared_quality=tuple(
            column
            for column in (columns if inputs & set(names.INFRARED_BANDS) else ())
            if re.fullmatch(names.INFRARED_QUALITY, names.key(column))
        ),
    )
    column_plan = _with_release(column_plan, matcher, source_id)
    name_columns = matcher.name_columns(has_source_id=source_id is not None)
    copied = copied_columns(columns, column_plan, name_columns, options)
    notes = [*planner.notes, *_notes(column_plan, matcher, wanted)]
    return replace(column_plan, copied=copied), notes


def _with_release(
    column_plan: ColumnPlan, matcher: Matcher, source_id: Match | None
) -> ColumnPlan:
    gaias = [n for n in ("phot_g_mean_mag", "teff_gspphot") if n in column_plan.inputs]
    measured = matcher.find(gaias[0]) if gaias else None
    if measured is None:
        return column_plan
    if stated := releases.stated_release(measured):
        return replace(column_plan, releases=(stated,))
    if column_plan.match_column:
        # A fetch brings fresh photometry, whatever the user's own columns came from.
        is_newer = matcher.has("tentative_parallax_bias")
        release = "DR4" if is_newer else releases.USUAL_RELEASE
        return replace(column_plan, releases=(release,))
    spellings = " ".join(releases.RELEASE_COLUMNS)
    marks = measured.among.spelled(spellings) or matcher.plain.spelled(spellings)
    marks += [source_id.heading] if source_id else []
    return replace(
        column_plan,
        releases=(releases.implied_release(matcher, measured, source_id),),
        release_marks=tuple(heading.column for heading in marks),
    )


def _notes(
    column_plan: ColumnPlan, matcher: Matcher, wanted: frozenset[str]
) -> Iterator[str]:
    for catalogue in matcher.catalogues:
        unused = {heading.column for heading in matcher.plain.spelled(catalogue.unused)}
        if catalogue.note and unused.isdisjoint(matcher.chosen.values()):
            yield catalogue.note
    yield from matcher.refused.values()
    lacking = wanted - column_plan.inputs
    if not {"av", "ebv"} <= lacking:
        lacking -= {"av", "ebv"}
    used = column_plan.numeric_columns
    if likely := hints.candidates(matcher, lacking, used):
        yield f"Unused columns may be inputs. If so, add {hints.suggestions(likely)}."
    if "distance" in lacking and not matcher.is_settled("distance"):
        for heading in matcher.plain.spelled("dist"):
            if not heading.unit and heading.column not in {*used, *matcher.owners}:
                yield (
                    f"Column '{heading.column}' is unused, since beside a parallax it "
                    "is usually an angle from a search or a crossmatch."
                )


class _Planner:
    def __init__(self, matcher: Matcher, options: ReadOptions) -> None:
        self._matcher = matcher
        self._options = options
        self.notes: list[str] = []

    def steps(self) -> Iterator[Step]:
        wanted = self._options.wanted | POSITION_COLUMNS.keys()
        for name in filter(wanted.__contains__, INPUTS):
            try:
                steps = [step for step in self._steps(name) if step.name in wanted]
            except InputError as error:
                asked = {*self._options.columns, *self._options.units}
                if name not in names.OPTIONAL or name in asked:
                    raise
                self.notes.append(f"No {name} is read: {error}")
            else:
                yield from steps

    def _steps(self, name: str) -> Iterator[Step]:
        each, wanted = INPUTS[name], self._options.wanted
        match = self._matcher.find(name)
        if match is None:
            yield from self._derived(name)
            return
        value = self._term(name, match)
        yield Step(name, (value,))
        if any(column.name in wanted for column in each.columns[1:]):
            errors = list(self._errors(name, match, value))
            yield from errors
            if not errors and each.error_name in wanted:
                yield from self._derived(each.error_name)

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
        companions = Companions(self._matcher, match)
        bounds = companions.bounds() if has_bounds else []
        for side, bound in zip(sides, bounds, strict=False):
            if bound:
                yield Step(side, (self._companion(side, bound, match, value),))
        if error_name not in INPUT_COLUMNS:
            return
        offsets = companions.offsets()
        error = None if offsets else companions.error()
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
            elif split_unit(implied)[1] and not split_unit(unit)[1]:
                unit = f"dex({unit})"  # As in `logL` with the unit solLum.
        try:
            way = conversion(unit, target) if target else Conversion()
        except UnitError as error:
            raise InputError(
                f"column '{column}', taken for {name}, has the unit '{unit}', which "
                f"{error}. Give its true unit with --unit {name}=UNIT, or another "
                f"column with --column {name}=THEIRS, or none with --column {name}=."
            ) from None
        return Term(
            column, unit, way, is_vouched, name in self._matcher.chosen, match.rule.part
        )
