"""Reference masses, radii and types, read from a table beside the model's inputs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from stellar_dask.arrow import label
from stellar_dask.batches import Stars
from stellar_dask.callbacks import Log
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.columns.passthrough import require_found
from stellar_dask.catalogs.columns.units import UnitError, conversion, is_blank_unit
from stellar_dask.catalogs.files import find_files
from stellar_dask.catalogs.layout import Batch, InputFile, Layout, ReadOptions, Source
from stellar_dask.catalogs.reader import read_piece, survey
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inputs import INPUTS
from stellar_dask.schema import VALUE_COLUMNS, Column, StarType

QUANTITIES = ("mass", "radius")
TYPE_WORDS = tuple(kind.word for kind in StarType)
TRUE_TYPE = "true_type"
# Each column of reference values, and the model's column that it is compared with.
COMPARED = {
    "true_mass": "mass",
    "true_radius": "radius",
    "true_age": "age",
    "true_density": "density",
    "true_logg": "logg_adopted",
    "true_distance": "distance_adopted",
}


def reference_units(columns: Iterable[Column]) -> dict[str, str]:
    """The reference columns that these estimates can be scored on, with their units."""
    units = {column.name: column.unit for column in columns}
    found = {name: units[ours] for name, ours in COMPARED.items() if ours in units}
    return found | {TRUE_TYPE: ""}


_STANDARD = reference_units(VALUE_COLUMNS.values())


def read_references(
    path: str, options: ReadOptions, log: Log, units: Mapping[str, str] = _STANDARD
) -> Iterator[tuple[Stars, pd.DataFrame]]:
    """Batches of stars, each with the reference columns in `units`, null if not given.

    `options.columns` and `options.units` may name those columns as they do inputs.
    """
    for name in {*options.columns, *options.units} & (COMPARED.keys() - units.keys()):
        extra = name.removeprefix("true_")
        raise SettingsError(f"{name} is scored only by `evaluate --extra {extra}`.")
    theirs = {name: options.columns.get(name, name) for name in units}
    reading = replace(
        options,
        columns={k: v for k, v in options.columns.items() if k not in units},
        units={k: v for k, v in options.units.items() if k not in units},
        keep=tuple(filter(None, theirs.values())),
    )
    sources = [_survey(file, reading) for file in find_files([path], options.format)]
    require_found([source.layout.column_plan for source in sources], options)
    for source in sources:
        layout = source.layout
        for note in layout.notes:
            log(f"{layout.url}: {note}")
        for piece in source.pieces:
            for batch in read_piece(layout, piece):
                yield batch.stars, _references(batch, layout, theirs, units, options)


def _survey(file: InputFile, reading: ReadOptions) -> Source:
    """A column of reference values, such as `logg`, must not also be an input."""
    source = survey(file, reading)
    leaks = {
        step.name: ""
        for step in source.layout.column_plan.steps
        if step.name not in reading.columns
        and named_column(reading.keep, step.terms[0].column)
        and step.name in INPUTS
    }
    if not leaks:
        return source
    return survey(file, replace(reading, columns={**reading.columns, **leaks}))


def _references(
    batch: Batch,
    layout: Layout,
    theirs: Mapping[str, str],
    units: Mapping[str, str],
    options: ReadOptions,
) -> pd.DataFrame:
    table = pd.DataFrame(np.nan, range(batch.stars.rows), list(units))
    plan = layout.column_plan
    copies = {column: copy for copy, column in plan.copied.items()}
    for name, column in theirs.items():
        found = named_column(list(copies), column) if column else None
        if found is None:
            continue
        array = cells.whole(batch.passthrough[copies[found]])
        unit = label(layout.passthrough.field(copies[found]), "unit")
        unit = options.units.get(name, options.units.get(column, unit))
        try:
            if name == TRUE_TYPE:
                table[name] = _types(array)
            else:
                table[name] = _amounts(
                    array, name, unit, units[name], plan.decimal_comma
                )
        except (ValueError, pa.ArrowException) as error:
            raise InputError(f"{layout.url}: column '{column}' {error}") from None
    return table


def _amounts(
    array: pa.Array, name: str, unit: str, target: str, decimal_comma: bool
) -> pd.Series:
    try:
        to_ours = conversion(target if is_blank_unit(unit) else unit, target)
    except UnitError as error:
        raise ValueError(
            f"has the unit '{unit}', which {error}. Give --unit {name}=UNIT."
        ) from None
    is_log = target.startswith("dex")
    values, is_unreadable = cells.numbers(array, decimal_comma)
    values, _ = cells.without_sentinels(values, to_ours.from_log or is_log)
    with np.errstate(over="ignore"):
        amounts = pd.Series(to_ours(values), dtype=float)
    low, high = INPUTS["logg"].possible if is_log else (0, np.inf)
    is_wrong = (amounts <= low) | (amounts >= high)
    if is_unreadable is not None:
        is_wrong |= is_unreadable
    if is_wrong.any():
        cell = f"{array[int(is_wrong.idxmax())].as_py()!r:.40}"
        if is_log:
            raise ValueError(f"holds {cell}, which is not a log g in cgs units.")
        raise ValueError(
            f"holds {cell}, which is not a positive number. Leave unknown values "
            f"empty; if the column holds logarithms, give --unit {name}=dex."
        )
    return amounts


def _types(array: pa.Array) -> pd.Series:
    spellings = pd.Series(cells.filled_text(array).to_pylist(), dtype="string")
    words = spellings.str.lower().str.replace(r"[\s_-]+", "_", regex=True)
    unknown = spellings[words.notna() & ~words.isin(TYPE_WORDS)]
    if len(unknown):
        raise ValueError(
            f"holds {unknown.iloc[0]!r:.40}, which is not one of the types: "
            f"{', '.join(TYPE_WORDS)}. Rename it, or leave the cell empty."
        )
    return words
