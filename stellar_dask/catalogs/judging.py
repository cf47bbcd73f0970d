"""Judgements on whole columns, made once from a table's first rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from stellar_dask.catalogs import cells, identifiers, names
from stellar_dask.catalogs.carried import free_name
from stellar_dask.catalogs.matching import named_column
from stellar_dask.catalogs.recipe import Operation, Recipe, Step, Term
from stellar_dask.catalogs.standardise import Columns
from stellar_dask.catalogs.units import Conversion, Numbers
from stellar_dask.errors import InputError
from stellar_dask.schema import INPUT_COLUMNS

SAMPLE_ROWS = 10_000
_FEWEST_VALUES = 3  # Fewer odd values than this are bad rows, not a bad column.
_RELEASE_COLUMNS = ("designation", "solution_id")
ROUNDED_IDS_NOTE = (
    "The ids in '{}' were rounded, as a spreadsheet or a floating-point column does, "
    "so source_id is null and the rows are flagged rounded_id. Export the ids as text."
)


@dataclass(frozen=True)
class Symptom:
    """A range that a whole column of `name` cannot lie in, and why it might."""

    name: str
    low: float
    high: float
    cause: str
    unit: str = ""
    fewest: int = _FEWEST_VALUES


_SYMPTOMS = (
    Symptom("teff", 3.0, 5.4, "logarithms", "dex(K)", fewest=1),
    Symptom("teff", 1.5, 100, "in kK, or have a point between thousands", "kK"),
    Symptom("teff", 0, 100, "in units of the Sun's temperature", "5772 K"),
    Symptom("teff", 2e6, np.inf, "another quantity"),
    Symptom("luminosity", 1e30, np.inf, "in erg/s (or in W)", "erg/s", fewest=1),
    Symptom("luminosity", 1e18, np.inf, "in W (or in erg/s)", "W", fewest=1),
    Symptom("logg", 11, np.inf, "gravities, not their logarithms", "cm/s2"),
    Symptom("feh", 5, np.inf, "absolute abundances, not relative to the Sun's"),
    Symptom("parallax", 1100, np.inf, "in microarcseconds", "uas"),
    Symptom("parallax_error", 0, 5e-4, "in arcseconds, like the parallax", "arcsec"),
    Symptom("distance", 1e-3, 1.25, "in kiloparsecs", "kpc"),
    Symptom("distance", 1e8, np.inf, "in metres or another small unit", "m"),
    Symptom("phot_g_mean_mag", 35, np.inf, "fluxes"),
    Symptom("bp_rp", 10, np.inf, "magnitudes, not colours"),
)


def sample_columns(columns: Sequence[str], recipe: Recipe) -> list[str]:
    """The columns that `judge` looks at."""
    release = [named_column(columns, name) for name in _RELEASE_COLUMNS]
    return list(dict.fromkeys([*recipe.columns, *filter(None, release)]))


@np.errstate(all="ignore")
def judge(sample: pa.Table, recipe: Recipe) -> tuple[Recipe, list[str]]:
    """Refuse columns that cannot be what they are named; settle ids and passbands."""
    _require_scalars(sample.schema, recipe)
    recipe = _with_gravity_settled(Columns(sample, recipe), recipe)
    columns = Columns(sample, recipe)
    values = {step.name: columns.evaluate(step) for step in recipe.steps}
    for step in recipe.steps:
        _require_numbers(columns, step)
        _require_plausible(step, values)

    notes = []
    if recipe.id_column:
        ids = columns.array(recipe.id_column)
        if identifiers.are_names(ids):
            recipe = _with_ids_as_names(recipe, recipe.id_column)
        else:
            recipe = replace(recipe, ids_rounded=identifiers.are_rounded(ids))
            if recipe.ids_rounded or _has_rounded_cells(ids):
                notes.append(ROUNDED_IDS_NOTE.format(recipe.id_column))
    # A fetch brings fresh photometry, whatever the user's own columns came from.
    may_be_older = "phot_g_mean_mag" in values and not recipe.match_column
    is_older = may_be_older and (recipe.older_passbands or _is_dr2(sample, recipe))
    if is_older:
        notes.append(names.OLDER_PASSBANDS_NOTE)
    return replace(recipe, older_passbands=is_older), notes


def _require_scalars(schema: pa.Schema, recipe: Recipe) -> None:
    for column in (*recipe.numeric_columns, *filter(None, [recipe.id_column])):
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


def _with_ids_as_names(recipe: Recipe, column: str) -> Recipe:
    copied = dict(recipe.copied)
    if column not in copied.values():
        copied = {free_name(column, list(copied)): column} | copied
    return replace(recipe, id_column=None, copied=copied)


def _is_dr2(sample: pa.Table, recipe: Recipe) -> bool:
    marks = rf"\W*(b')?(Gaia DR2 .*|{names.DR2_SOLUTION_ID}\s*)"
    for name in filter(None, (*_RELEASE_COLUMNS, recipe.id_column)):
        column = named_column(sample.schema.names, name)
        if column and cells.can_hold_numbers(sample[column].type):
            text = cells.whole(sample[column]).drop_null()[:10].cast(pa.string())
            if len(text) and cells.matches(text, marks).all():
                return True
    return False


def _with_gravity_settled(columns: Columns, recipe: Recipe) -> Recipe:
    """Tables label log g with cm/s2 more often than they give gravity itself."""
    linear = Conversion(to_log=True)
    logarithms = set()
    for step in recipe.steps:
        term = step.terms[0]
        if step.name in ("logg", "logg_gspphot") and term.conversion == linear:
            values = columns.raw(term, step.name)
            if (values > 10).sum() <= (values <= 10).sum():
                logarithms.add(term.unit)

    def settled(term: Term) -> Term:
        if term.conversion != linear or term.unit not in logarithms:
            return term
        return Term(term.column, f"dex({term.unit})", Conversion(1.0, True, True))

    steps = (replace(s, terms=tuple(map(settled, s.terms))) for s in recipe.steps)
    return replace(recipe, steps=tuple(steps)) if logarithms else recipe


def _require_numbers(columns: Columns, step: Step) -> None:
    for term in step.terms:
        unreadable = columns.unreadable.get(term.column)
        if unreadable is None or not cells.is_text(columns.array(term.column).type):
            continue
        readable = np.count_nonzero(~np.isnan(columns.raw(term, step.name)))
        if unreadable.sum() >= max(_FEWEST_VALUES, 9 * readable):
            row = int(unreadable.argmax())
            cell = cells.trimmed(columns.array(term.column))[row].as_py()
            raise InputError(
                f"column '{term.column}', taken for {step.name}, holds text such as "
                f"{cell[:40]!r} (data row {row + 1}). Write plain numbers, with no "
                "thousands separators or units and any minus sign in front; or name "
                f"another column with --column {step.name}=THEIRS, or none with "
                f"--column {step.name}=."
            )


def _require_plausible(step: Step, values: dict[str, Numbers]) -> None:
    known = values[step.name]
    known = known[np.isfinite(known) & (known != 0)]
    if not len(known):
        return
    symptom = _symptom(step, known, values)
    if symptom is None:
        return
    name = step.name.removesuffix("_error")
    mend = f"If so, add --unit '{name}={symptom.unit}'. Otherwise name" * bool(
        symptom.unit
    )
    raise InputError(
        f"column '{step.formula}', taken for {step.name} in "
        f"{INPUT_COLUMNS[step.name].unit}, has values such as {np.median(known):.4g}. "
        f"They may be {symptom.cause}. {mend or 'Name'} another column with "
        f"--column {step.name}=THEIRS, or none with --column {step.name}=."
    )


def _symptom(step: Step, known: Numbers, values: dict[str, Numbers]) -> Symptom | None:
    name = step.name.removesuffix("_gspphot")
    for symptom in _SYMPTOMS:
        if symptom.name == name and len(known) >= symptom.fewest:
            inside = (known > symptom.low) & (known < symptom.high)
            if inside.sum() >= 0.9 * len(known):
                return symptom
    if name == "luminosity":
        negative = len(np.unique(known[(known < 0) & (known > -8) & (known % 1 != 0)]))
        if negative >= max(2, 0.1 * len(known)) and known.max() < 8:
            return Symptom(
                name, 0, 0, "logarithms, as some are negative", "dex(solLum)"
            )
    is_sole_scale = not {"parallax_error", "distance", "luminosity", "logg"} & set(
        values
    )
    if name == "parallax" and is_sole_scale:
        # Taken as mas with a typical error, none of these could be answered.
        is_tiny = (known > 0) & (known < 0.2)
        if known.min() > 0 and _mostly(is_tiny, known > 0):
            return Symptom(name, 0, 0, "in arcseconds", "arcsec")
    if name == "distance" and "parallax" in values:
        product = values["distance"] * values["parallax"]
        if _mostly((product > 0.5) & (product < 2), np.isfinite(product)):
            cause = "in kiloparsecs (or the parallax in arcseconds)"
            return Symptom(name, 0, 0, cause, "kpc")
    value = values.get(name.removesuffix("_upper"))
    if (
        name.endswith("_upper")
        and step.operation is Operation.COPY
        and value is not None
    ):
        upper = values[step.name]
        if _mostly(upper < value, np.isfinite(upper + value)):
            cause = "offsets, since they are less than the value; bounds are absolute"
            return Symptom(name, 0, 0, cause)
    return None


def _mostly(true: cells.Mask, among: cells.Mask) -> bool:
    return bool(true.sum() >= max(_FEWEST_VALUES, 0.9 * among.sum()))
