"""Refuse a table whose columns could answer no row, saying what would do."""

import re
from collections.abc import Sequence

import pyarrow as pa

from stellar_dask.catalogs.matching import named_column
from stellar_dask.catalogs.recipe import Step
from stellar_dask.catalogs.source import ReadOptions
from stellar_dask.errors import InputError

_TEMPERATURES = {"teff", "teff_gspphot"}
# A table needs one input from each group of any one of these.
_SUFFICIENT = {
    "teff with luminosity": (_TEMPERATURES, {"luminosity"}),
    "your own teff with logg": ({"teff"}, {"logg"}),
    "phot_g_mean_mag with a colour (bp_rp) or a temperature, and a parallax or a "
    "distance": (
        {"phot_g_mean_mag"},
        {"bp_rp", *_TEMPERATURES},
        {"parallax", "distance"},
    ),
}
_RESEMBLANCES = {
    "luminosity": "lum|^l$",
    "teff": "teff|temp|^t$",
    "logg": "logg|grav",
    "phot_g_mean_mag": "^g$|g_?mag",
    "parallax": "plx|parallax",
    "distance": "dist",
}
_MOST_COLUMNS_LISTED = 30


def require_sufficient(
    steps: Sequence[Step],
    inputs: frozenset[str],
    schema: pa.Schema,
    options: ReadOptions,
) -> None:
    if _sets_within(inputs):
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
        f"Any one of these would do: {'; '.join(_sets_within(options.wanted))}.",
        _advice(steps, schema.names, options.wanted - inputs),
    ]
    raise InputError("\n".join(lines))


def _sets_within(inputs: frozenset[str]) -> list[str]:
    return [
        words
        for words, groups in _SUFFICIENT.items()
        if all(inputs & group for group in groups)
    ]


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
