"""Reference masses, radii and types, read from a table beside the model's inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from stellar_dask.arrow import label
from stellar_dask.batches import Stars
from stellar_dask.callbacks import Log
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.passthrough import free_name, require_found
from stellar_dask.catalogs.columns.units import UnitError, conversion
from stellar_dask.catalogs.files import find_files
from stellar_dask.catalogs.layout import Batch, Layout, ReadOptions
from stellar_dask.catalogs.reader import read_piece, survey
from stellar_dask.errors import InputError
from stellar_dask.schema import VALUE_COLUMNS, StarType

QUANTITIES = ("mass", "radius")
TYPE_WORDS = tuple(kind.word for kind in StarType)
REFERENCE_COLUMNS = ("true_mass", "true_radius", "true_type")


def read_references(
    path: str, options: ReadOptions, log: Log
) -> Iterator[tuple[Stars, pd.DataFrame]]:
    """Batches of stars, each with its `REFERENCE_COLUMNS`, null where not given.

    `options.columns` and `options.units` may name those columns as they do inputs.
    """
    theirs = {name: options.columns.get(name, name) for name in REFERENCE_COLUMNS}
    reading = replace(
        options,
        columns=_of_inputs(options.columns),
        units=_of_inputs(options.units),
        keep=tuple(filter(None, theirs.values())),
    )
    sources = [survey(file, reading) for file in find_files([path], options.format)]
    require_found([source.layout.column_plan for source in sources], options)
    for source in sources:
        for note in source.layout.notes:
            log(f"{source.layout.url}: {note}")
        for piece in source.pieces:
            for batch in read_piece(source.layout, piece):
                yield batch.stars, _references(batch, source.layout, theirs, options)


def _of_inputs(settings: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in settings.items() if k not in REFERENCE_COLUMNS}


def _references(
    batch: Batch, layout: Layout, theirs: Mapping[str, str], options: ReadOptions
) -> pd.DataFrame:
    table = pd.DataFrame(np.nan, range(batch.stars.rows), REFERENCE_COLUMNS)
    for name, column in theirs.items():
        passthrough = free_name(column)
        if passthrough not in batch.passthrough:
            continue
        array = cells.whole(batch.passthrough[passthrough])
        unit = label(layout.passthrough.field(passthrough), "unit")
        unit = options.units.get(name, options.units.get(column, unit))
        try:
            if name == "true_type":
                table[name] = _types(array)
            else:
                table[name] = _amounts(
                    array, name, unit, layout.column_plan.decimal_comma
                )
        except (ValueError, pa.ArrowException) as error:
            raise InputError(f"{layout.url}: column '{column}' {error}") from None
    return table


def _amounts(array: pa.Array, name: str, unit: str, decimal_comma: bool) -> pd.Series:
    try:
        to_solar = conversion(unit, VALUE_COLUMNS[name.removeprefix("true_")].unit)
    except UnitError as error:
        raise ValueError(
            f"has the unit '{unit}', which {error}. Give --unit {name}=UNIT."
        ) from None
    values, is_unreadable = cells.numbers(array, decimal_comma)
    values, _ = cells.without_sentinels(values, to_solar.from_log)
    with np.errstate(over="ignore"):
        amounts = pd.Series(to_solar(values), dtype=float)
    is_wrong = (amounts <= 0) | np.isinf(amounts)
    if is_unreadable is not None:
        is_wrong |= is_unreadable
    if is_wrong.any():
        raise ValueError(
            f"holds {array[int(is_wrong.idxmax())].as_py()!r:.40}, which is not a "
            "positive number. Leave unknown values empty; if the column holds "
            f"logarithms, give --unit {name}=dex."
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
